# Rscript tests/pinned/ridge.R > tests/pinned/ridge.json
# It also needs mgcv, which comes with R. R's stackloss is the data set that statsmodels ships.
suppressMessages({library(MASS); library(glmnet); library(mgcv); library(pls)})

x <- as.matrix(stackloss[, 1:3]); y <- stackloss$stack.loss
w <- 1 + seq_along(y) %% 3
z <- scale(x) / sqrt(nrow(x) - 1)
net <- function(...) as.numeric(coef(glmnet(x, y, alpha = 0, lambda = 0.7, thresh = 1e-24, ...)))
tuned <- function(method) {
  control <- gam.control(scalePenalty = FALSE, mgcv.tol = 1e-14, newton = list(conv.tol = 1e-9))
  fit <- gam(y ~ z, paraPen = list(z = list(diag(3))), method = method, control = control)
  list(k = unname(fit$sp), df = sum(fit$edf))
}
mass <- lm.ridge(y ~ x, lambda = 2)

cat(jsonlite::toJSON(list(
  mass = list(lambda = 2, params = unname(coef(mass)), kHKB = mass$kHKB),
  glmnet = list(lambda = 0.7, params = net(), weighted = net(weights = w),
                unscaled = net(standardize = FALSE)),
  mgcv = list(gcv = tuned("GCV.Cp"), reml = tuned("REML")),
  pcr = as.numeric(coef(pcr(y ~ x, ncomp = 2), intercept = TRUE))
), digits = NA, auto_unbox = TRUE, pretty = TRUE), "\n")
