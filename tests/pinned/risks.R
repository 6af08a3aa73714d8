# Rscript tests/pinned/risks.R
# Exact prediction risk over that of OLS, by quadrature. J of K coefficients are restricted, there
# are dof residual degrees of freedom, and lambda is half of R's noncentrality.
area <- function(f, cuts) {
  piece <- function(from, to) integrate(f, from, to, rel.tol = 1e-12, abs.tol = 1e-14)$value
  sum(mapply(piece, head(cuts, -1), cuts[-1]))
}

# A rule is its weight phi on the restricted fit, as a function of x = J F / dof, and its corner.
rule <- function(name, J, dof, parameter) {
  stein <- (J - 2) / (dof + 2)
  test <- function(critical, above) {
    corner <- critical * J / dof
    list(phi = function(x) ifelse(x < corner, 1, above / x), corner = corner)
  }
  switch(name,
    restricted = list(phi = function(x) 1 + 0 * x),
    pretest = test(parameter, 0),
    pretest_alpha = test(qf(1 - parameter, J, dof), 0),
    stein = test(0, parameter * stein),
    stein_positive = ,
    baranchik = test(parameter * stein * dof / J, parameter * stein),
    smr = test(parameter, stein),
    wtd = list(phi = function(x) 1 / (1 + x * dof / J)),
    king = list(phi = function(x) 1 / (1 + x * (dof - 1) / J))
  )
}

# Given a Poisson count i, x is a ratio of central chi-squares on J + 2 i + 2 or 4, and on dof.
# For each i this gives E[phi^2 - 2 phi] on the first, and 2 E[phi] on it plus that on the second.
by_count <- function(rule, J, dof, counts) {
  expect <- function(g, df) sapply(df + 2 * counts, function(df) {
    cuts <- sort(c(0, rule$corner[rule$corner > 0], df / dof * c(0.5, 1, 2), Inf))
    area(function(x) g(rule$phi(x)) * stats::df(x * dof / df, df, dof) * dof / df, cuts)
  })
  gain <- function(phi) phi^2 - 2 * phi
  list(variance = expect(gain, J + 2), bias = 2 * expect(identity, J + 2) + expect(gain, J + 4))
}

fixed_regressors <- function(name, J, K, dof, lambda, parameter) {
  counts <- 0:qpois(1e-17, lambda, lower.tail = FALSE)
  terms <- by_count(rule(name, J, dof, parameter), J, dof, counts)
  1 + sum(dpois(counts, lambda) * (J * terms$variance + 2 * lambda * terms$bias)) / K
}

# Normal regressors: the noncentrality is eta times w, a chi-square on one less than the rows.
random_regressors <- function(name, J, K, dof, lambda, parameter) {
  rows <- dof + K
  eta <- 2 * lambda / (rows - 1)
  counts <- 0:qnbinom(1e-17, (rows - 1) / 2, 1 / (1 + eta), lower.tail = FALSE)
  terms <- by_count(rule(name, J, dof, parameter), J, dof, counts)
  given <- Vectorize(function(w) {
    spread <- (J - 1 + (rows - 3) / w) / (rows - J - 2)
    sum(dpois(counts, eta * w / 2) * ((1 + terms$variance) * spread + terms$bias * eta))
  })
  area(function(w) given(w) * dchisq(w, rows - 1), c(0, rows, Inf)) * (rows - J - 2) / J
}

# One inequality, whose true t-ratio is t. The bound is imposed while the estimate's t-ratio is
# between -critical and 0, which changes the squared error from z^2 to t^2.
one_inequality <- function(name, J, K, dof, lambda, critical) {
  t <- sqrt(2 * lambda) * if (endsWith(name, "true")) 1 else -1
  imposed <- if (is.na(critical)) function(z) 1 else {
    function(z) pchisq(dof * ((z + t) / critical)^2, dof, lower.tail = FALSE)
  }
  1 + area(function(z) (t^2 - z^2) * imposed(z) * dnorm(z), c(-Inf, -t)) / K
}

# The estimate gives up the share phi of its gap, whose variance is `spread` times that of OLS.
linear <- function(J, K, lambda, phi, spread) {
  1 + ((J + 2 * lambda) * phi^2 * spread - 2 * J * phi) / K
}

risk <- function(name, J, K, dof, lambda, parameter) switch(
  sub("^inequality.*", "inequality", name),
  mixed = linear(J, K, lambda, 1 / (1 + parameter), 1 + parameter),
  ridge_orthonormal = linear(J, K, lambda, parameter / (1 + parameter), 1),
  inequality = one_inequality(name, J, K, dof, lambda, parameter),
  baranchik = ,
  king = random_regressors(name, J, K, dof, lambda, parameter),
  fixed_regressors(name, J, K, dof, lambda, parameter)
)

# The parameter is a critical value for the pre-tests and smr, a size for pretest_alpha, a multiple
# of the usual constant for the Stein rules, k for ridge, and for mixed the variance of the prior
# over that of the estimate.
curve <- function(estimator, J, K, dof, lambda, parameter = NA) {
  relative_risk <- sapply(lambda, function(at) risk(estimator, J, K, dof, at, parameter))
  data.frame(estimator, J, K, dof, lambda, parameter, relative_risk)
}

risks <- rbind(
  curve("restricted", 4, 5, 20, c(0, 2, 10)),
  curve("mixed", 3, 5, 20, c(0, 4), 0.5),
  curve("ridge_orthonormal", 4, 5, 20, c(0, 3), 0.25),
  curve("pretest", 1, 3, 10, c(0, 0.5, 2, 8), 1),
  curve("pretest", 4, 5, 20, c(0, 2, 6, 25), 2),
  curve("pretest_alpha", 1, 2, 30, c(0, 2.5), 0.05),
  curve("pretest_alpha", 4, 5, 20, c(0, 1, 5, 12, 60), 0.05),
  curve("pretest_alpha", 8, 12, 100, c(3, 9), 0.1),
  curve("stein", 4, 5, 20, c(0, 1, 5, 25), 1),
  curve("stein", 3, 3, 5, c(0, 2), 1),
  curve("stein", 10, 10, 50, c(0, 4), 2),
  curve("stein", 6, 8, 15, 1.5, 2.5),
  curve("stein_positive", 4, 5, 20, c(0, 0.5, 2, 5, 25, 200), 1),
  curve("stein_positive", 3, 3, 5, c(0, 1, 6), 1),
  curve("stein_positive", 10, 10, 50, c(0, 4, 20), 1),
  curve("stein_positive", 6, 8, 15, c(0, 3, 12), 2),
  curve("stein_positive", 30, 31, 1000, c(0, 15), 1),
  curve("smr", 4, 5, 20, c(0, 2, 6, 25), 2),
  curve("smr", 8, 12, 100, 3, 1.5),
  curve("wtd", 1, 3, 20, c(0, 0.5, 1, 4.5)),
  curve("inequality_true", 1, 3, 20, c(0, 0.5, 2)),
  curve("inequality_false", 1, 3, 20, c(0.5, 2)),
  curve("inequality_pretest_true", 1, 3, 20, c(0, 0.5), 1.725),
  curve("inequality_pretest_false", 1, 3, 20, c(0.5, 2, 8), 1.725),
  curve("baranchik", 5, 6, 24, c(0, 2, 10), 1),
  curve("king", 5, 6, 24, c(0, 2, 10)),
  curve("king", 3, 4, 16, 40)
)
jsonlite::write_json(
  risks, "tests/pinned/risks.json", dataframe = "columns", na = "null", digits = 12, pretty = TRUE
)
