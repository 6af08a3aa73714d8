# Rscript tests/pinned/fixest.R
library(fixest)

# The same rows as tests.panel_support.panel: unbalanced, with singletons and two separate groups.
i <- seq_len(900)
wave <- function(a) sin(a * i^2 %% 1009 + a)
d <- data.frame(worker = floor(sqrt(i) * 5), year = (i * 7) %% 11)
d$firm <- ifelse(d$worker < 100, (d$worker + (wave(0.3) > 0.4)) %% 12, 12 + (i %/% 4) %% 9)
d$region <- d$worker %/% 8
d$x1 <- wave(1.1) + d$worker / 80
d$x2 <- wave(2.3) + d$year / 9
d$x3 <- wave(3.7) * (1 + d$firm / 10)
d$w <- 1.2 + wave(4.1)
d$y <- 0.5 * d$x1 + 0.1 * d$x3 + sin(d$worker) + cos(d$firm) + wave(5.9) * (1 + abs(d$x3))

cases <- list(
  "worker" = list("iid", "hetero", ~worker, ~region, ~year, ~ worker + year),
  "worker + year" = list("iid", "hetero", ~worker, ~region, ~firm, ~ worker + year, DK(2) ~ year),
  "worker + firm" = list(~worker, ~firm, ~year),
  "worker + firm + year" = list(~worker, ~ worker + firm),
  "worker + region^year" = list(~worker, ~region)
)
values <- list()
for (effects in names(cases)) for (vcov in cases[[effects]]) for (weighted in c(FALSE, TRUE)) {
  fit <- feols(
    as.formula(paste("y ~ x1 + x2 + x3 |", effects)), d, vcov = vcov,
    weights = if (weighted) ~w, fixef.tol = 1e-11, notes = FALSE
  )
  values[[length(values) + 1]] <- list(
    effects = effects, vcov = paste(deparse(vcov), collapse = ""), weighted = weighted,
    nobs = nobs(fit), params = coef(fit), bse = as.vector(se(fit)), pvalues = pvalue(fit),
    r2 = r2(fit, c("r2", "wr2"))
  )
}
lines <- sapply(values, jsonlite::toJSON, digits = 12, auto_unbox = TRUE)
writeLines(c("[", paste0(lines, c(rep(",", length(lines) - 1), "")), "]"), "tests/pinned/fixest.json")
