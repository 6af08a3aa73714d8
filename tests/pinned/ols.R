# Rscript tests/pinned/ols.R "$(python -c 'import statsmodels.datasets as d; print(d.__path__[0])')"
datasets <- commandArgs(trailingOnly = TRUE)[1]
read <- function(name) read.csv(file.path(datasets, name, paste0(name, ".csv")))
se <- function(v) unname(sqrt(diag(v)))

longley <- read("longley")
full <- lm(TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR, longley)
small <- lm(TOTEMP ~ GNP + I(UNEMP + ARMED) + YEAR, longley)
k <- c(0.001, 0.1)

grunfeld <- read("grunfeld")
panel <- lm(invest ~ value + capital, grunfeld)

values <- list(
  longley = list(
    params = unname(coef(full)),
    bse = se(vcov(full)),
    vif = unname(car::vif(full)),
    restricted_params = unname(coef(small)),
    restricted_bse = se(vcov(small)),
    restricted_f = anova(small, full)$F[2],
    k = k,
    ridge = unname(coef(MASS::lm.ridge(formula(full), longley, lambda = nrow(longley) * k)))
  ),
  grunfeld = list(
    HC3 = se(sandwich::vcovHC(panel, type = "HC3")),
    HAC = se(sandwich::NeweyWest(panel, lag = 4, prewhite = FALSE)),
    cluster = se(sandwich::vcovCL(panel, cluster = ~firm)),
    two_way = se(sandwich::vcovCL(panel, cluster = ~ firm + year))
  )
)
jsonlite::write_json(values, "tests/pinned/ols.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
