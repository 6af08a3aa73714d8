# Rscript tests/pinned/cases.R "$(python -c 'import statsmodels as s; print(s.__path__[0])')"
# Every estimator on three collinear regressions. A block named after lmridge, genridge, lrmest,
# liureg, ridge (Cule's rule), perturb, WALS or scikit-learn is that program's quantity, computed
# here from its definition. The others call the package.
statsmodels <- commandArgs(trailingOnly = TRUE)[1]
K <- c(0, 1e-4, 1e-3, 2e-3, 0.01, 0.02, 0.1, 1)
UNSCALED_K <- c(0.01, 1, 100)
D <- c(-0.5, 0, 0.25, 0.5, 0.9, 1)

se <- function(v) unname(sqrt(diag(v)))
lengths_of <- function(x) sqrt(colSums(x^2))
divide <- function(x, by) sweep(x, 2, by, "/")

# Call f at each point of a grid, and gather each of its results with one row for a point.
along <- function(grid, f) {
  points <- lapply(grid, f)
  sapply(names(points[[1]]), simplify = FALSE, function(key) {
    drop(unname(do.call(rbind, lapply(points, function(point) as.numeric(point[[key]])))))
  })
}

# "a = 1, b <= 2" as R b = q or R b >= q.
linear <- function(fit, text) {
  parts <- strsplit(text, ", ")[[1]]
  names <- c("Intercept", names(coef(fit))[-1])
  rows <- t(sapply(parts, function(part) {
    (if (grepl("<", part)) -1 else 1) * car::makeHypothesis(names, sub("[<>]", "", part))
  }))
  list(R = unname(rows[, seq_along(names), drop = FALSE]), q = I(unname(rows[, ncol(rows)])))
}

# The regression on centred slopes ("centered"), also of unit length ("unit"), or on X ("raw").
decompose <- function(fit, form) {
  x <- model.matrix(fit)
  y <- model.response(model.frame(fit))
  restore <- identity
  widths <- 1
  if (form != "raw") {
    means <- colMeans(x[, -1])
    level <- mean(y)
    x <- sweep(x[, -1], 2, means)
    y <- y - level
    widths <- if (form == "unit") lengths_of(x) else rep(1, ncol(x))
    x <- divide(x, widths)
    restore <- function(b) c(level - sum(means * b / widths), b / widths)
  }
  s <- svd(x)
  list(
    z = x, y = y, n = nrow(x), p = ncol(x), widths = widths, restore = restore,
    vectors = s$v, l = s$d^2, a = drop(crossprod(s$u, y)) / s$d,
    s2 = sigma(fit)^2, v = deviance(fit) / (nrow(x) - ncol(x))
  )
}

# Multiply each principal component's coefficient by a factor. lmridge and liureg give the
# intercept no degree of freedom in their error variance.
shrunk <- function(form, f) with(form, {
  b <- drop(vectors %*% (f * a))
  rss <- sum((y - z %*% b)^2)
  vif <- drop(vectors^2 %*% (f^2 / l))
  list(
    params = restore(b), rss = rss, vif = vif, unit_se = sqrt(vif) / widths,
    bias2 = sum(((1 - f) * a)^2), scale = rss / (n - sum(2 * f - f^2))
  )
})
ridge_factors <- function(form, k) form$l / (form$l + k)
liu_factors <- function(form, d) (form$l + d) / (form$l + 1)

ols <- function(fit) {
  s <- summary(fit)
  f <- unname(s$fstatistic)
  # Through QR, since the sandwich's own product loses digits on Longley's data.
  influence <- backsolve(qr.R(fit$qr), t(qr.Q(fit$qr) * resid(fit) / (1 - hatvalues(fit))))
  stopifnot(all.equal(se(tcrossprod(influence)), se(sandwich::vcovHC(fit)), tolerance = 1e-6))
  c(setNames(as.list(data.frame(coef(s))), c("params", "bse", "tvalues", "pvalues")), list(
    cov = unname(vcov(fit)), scale = s$sigma^2, ssr = deviance(fit), df_resid = fit$df.residual,
    rsquared = s$r.squared, rsquared_adj = s$adj.r.squared, fvalue = f[1],
    f_pvalue = pf(f[1], f[2], f[3], lower.tail = FALSE), llf = as.numeric(logLik(fit)),
    bse_hc3 = se(tcrossprod(influence))
  ))
}

# Solve the restrictions for some coefficients, and regress on what is left.
restricted <- function(text, fit) {
  h <- linear(fit, text)
  raw <- decompose(fit, "raw")
  solved <- qr(h$R)$pivot[seq_along(h$q)]
  basis <- diag(raw$p)[, -solved, drop = FALSE]
  basis[solved, ] <- -solve(h$R[, solved], h$R[, -solved, drop = FALSE])
  origin <- replace(numeric(raw$p), solved, solve(h$R[, solved], h$q))
  small <- lm(raw$y ~ 0 + I(raw$z %*% basis), offset = drop(raw$z %*% origin))
  test <- anova(small, lm(raw$y ~ 0 + raw$z))
  c(list(restriction = text), h, list(
    params = drop(origin + basis %*% coef(small)), bse = se(basis %*% vcov(small) %*% t(basis)),
    F = test$F[2], p = test$`Pr(>F)`[2], df_num = test$Df[2], df_denom = test$Res.Df[2],
    ssr = deviance(small), df_resid = small$df.residual
  ))
}

inequality <- function(text, fit) {
  h <- linear(fit, text)
  unit <- decompose(fit, "unit")
  rows <- divide(h$R[, -1], unit$widths)
  norms <- sqrt(rowSums(rows^2))
  found <- quadprog::solve.QP(
    crossprod(unit$z), crossprod(unit$z, unit$y), t(rows / norms), h$q / norms
  )
  c(list(constraints = text), h, list(
    params = unname(unit$restore(found$solution)), multipliers = found$Lagrangian / norms,
    active = I(sort(found$iact[found$iact > 0]) - 1)
  ))
}

# Least squares on the whitened sample with the whitened prior below it.
mixed <- function(prior, fit) {
  h <- linear(fit, prior[[1]])
  raw <- decompose(fit, "raw")
  covariance <- as.matrix(prior[[2]])
  root <- t(chol(covariance))
  x <- rbind(raw$z / sigma(fit), solve(root, h$R))
  stacked <- lm(c(raw$y / sigma(fit), solve(root, h$q)) ~ 0 + x)
  list(
    prior = prior[[1]], prior_cov = covariance, params = unname(coef(stacked)),
    bse = se(summary(stacked)$cov.unscaled), compat_chi2 = deviance(stacked) - fit$df.residual
  )
}

deletion_press <- function(form, k) with(form, sum(sapply(seq_len(n), function(t) {
  b <- qr.solve(rbind(cbind(1, z[-t, ]), cbind(0, sqrt(k) * diag(p))), c(y[-t], numeric(p)))
  (y[t] - sum(c(1, z[t, ]) * b))^2
})))

k_rules <- function(form) with(form, {
  geometric <- function(x) exp(mean(log(x)))
  five <- function(m, names) {
    setNames(list(max(1 / m), max(m), geometric(1 / m), geometric(m), median(1 / m)), names)
  }
  c(
    list(
      HKB = p * v / sum(a^2), mHKB = (p - 2) * v / sum(a^2), DSk = v / sum(a^2),
      LW76 = p * v / sum(l * a^2), KibGM = geometric(v / a^2), KibMED = median(v / a^2),
      KAD4 = 2 * p / l[1] * sum(v / a^2)
    ),
    five(sqrt(v / a^2), paste0("KM", 2:6)),
    five(sqrt(v * l[1] / ((n - p) * v + l[1] * a^2)), paste0("KMN", 8:12))
  )
})

cule <- function(form) with(form, {
  counts <- seq_len(which(cumsum(l) >= 0.9 * p)[1])
  k <- sapply(counts, function(r) r * shrunk(form, 1:p <= r)$rss / (n - r) / sum(a[1:r]^2))
  k <- k[which.min(abs(counts - sapply(k, function(k) sum(ridge_factors(form, k)^2))))]
  list(k = k, params = unname(shrunk(form, ridge_factors(form, k))$params))
})

lrmest <- function(raw, grid, factors) along(grid, function(point) {
  s <- shrunk(raw, factors(raw, point))
  list(params = s$params, bse = sqrt(raw$s2 * s$vif), mse = raw$s2 * sum(s$vif) + s$bias2)
})

ridge <- function(fit, data) {
  unit <- decompose(fit, "unit")
  centered <- decompose(fit, "centered")
  at <- function(k, form = unit) shrunk(form, ridge_factors(form, k))
  mass <- MASS::lm.ridge(formula(fit), data, lambda = unit$n * K)
  lmridge <- along(K, function(k) with(at(k), list(
    params = params, slope_bse = sqrt(scale) * unit_se, scale = scale, vif = vif, bias2 = bias2,
    variance = scale * sum(vif), press = deletion_press(unit, k)
  )))
  mgcv <- along(K, function(k) {
    y <- model.response(model.frame(fit))
    z <- unit$z
    g <- mgcv::gam(
      y ~ z, paraPen = list(z = list(diag(unit$p), sp = k)), control = list(scalePenalty = FALSE)
    )
    means <- colMeans(model.matrix(fit))[-1]
    back <- rbind(c(1, -means / unit$widths), cbind(0, diag(1 / unit$widths)))
    list(
      params = back %*% coef(g), edf = sum(g$edf), gcv = g$gcv.ubre,
      bse = se(back %*% g$Ve %*% t(back)), bse_bayes = se(back %*% g$Vp %*% t(back))
    )
  })
  list(
    mass = list(
      k = K, lambda = mass$lambda, params = unname(coef(mass)), gcv = unname(mass$GCV),
      kHKB = mass$kHKB
    ),
    lmridge = c(lmridge, list(k_rules = k_rules(unit))),
    genridge = along(K, function(k) list(slope_bse = sigma(fit) * at(k)$unit_se)),
    mgcv = mgcv,
    cule = cule(unit),
    lrmest = c(list(k = UNSCALED_K), lrmest(decompose(fit, "raw"), UNSCALED_K, ridge_factors)),
    sklearn = list(loo_mse = lmridge$press[-1] / unit$n),
    sklearn_centered = along(UNSCALED_K, function(k) {
      list(alpha = k, params = at(k, centered)$params)
    })
  )
}

liureg <- function(form) with(form, c(
  along(D, function(d) {
    f <- liu_factors(form, d)
    s <- shrunk(form, f)
    gcv <- s$rss / (n - 1 - sum(f))^2
    list(d = d, params = s$params, slope_bse = sqrt(s$scale) * s$unit_se, gcv = gcv)
  }),
  list(d_rules = list(
    dopt = sum((a^2 - v) / (l + 1)^2) / sum((v / l + a^2) / (l + 1)^2),
    dmm = 1 - v * sum(1 / l / (l + 1)) / sum((a / (l + 1))^2),
    dcl = 1 - v * sum(1 / (l + 1)) / sum(l * (a / (l + 1))^2)
  ))
))

components <- function(fit, data, scale) {
  found <- pls::pcr(formula(fit), data = data, scale = scale, validation = "LOO")
  widths <- if (scale) c(1, found$scale) else 1
  along(seq_len(found$ncomp), function(r) list(
    ncomp = r, params = drop(coef(found, r, intercept = TRUE)) / widths,
    ssr = sum(resid(found)[, , r]^2), explained = pls::explvar(found)[r] / 100,
    press = found$validation$PRESS[r]
  ))
}

belsley <- function(x) {
  s <- svd(divide(x, lengths_of(x)))
  list(condition_indexes = s$d[1] / s$d, proportions = proportions((t(s$v) / s$d)^2, 2))
}

subsets <- function(fit, data) {
  s <- summary(leaps::regsubsets(formula(fit), data))
  list(
    size = seq_along(s$rss), ssr = s$rss, cp = s$cp, bic = s$bic, rsquared_adj = s$adjr2,
    terms = unname(apply(s$which[, -1], 1, function(row) I(names(which(row))), simplify = FALSE))
  )
}

# The mean and variance of theta given t ~ N(theta, 1), when |theta|^q is exponential with median 1.
posterior <- function(t, q) {
  moment <- function(power) sum(sapply(c(-1, 1), function(side) {
    f <- function(u) (side * u^(1 / q) - t)^power * dnorm(side * u^(1 / q) - t) * 2^-u
    cuts <- unique(c(0, pmax(abs(t) + c(-12, 0, 12), 0)))^q
    sum(mapply(
      function(from, to) integrate(f, from, to, rel.tol = 1e-12, abs.tol = 1e-17)$value,
      head(cuts, -1), cuts[-1]
    ))
  }))
  shift <- moment(1) / moment(0)
  c(t + shift, moment(2) / moment(0) - shift^2)
}

wals <- function(fit, focus, prior, symmetric) {
  raw <- decompose(fit, "raw")
  kept <- c("Intercept", colnames(raw$z)[-1]) %in% focus
  first <- qr(raw$z[, kept, drop = FALSE])
  rest <- qr.resid(first, raw$z[, !kept])
  s <- svd(divide(rest, lengths_of(rest)))
  turn <- divide(s$v, s$d) / lengths_of(rest)
  if (symmetric) turn <- turn %*% t(s$v)
  ratios <- crossprod(rest %*% turn, qr.resid(first, raw$y)) / sigma(fit)
  moments <- sapply(ratios, posterior, q = c(laplace = 1, weibull = 0.887630085544086)[[prior]])
  effect <- matrix(0, raw$p, sum(!kept))
  effect[!kept, ] <- turn
  effect[kept, ] <- -qr.coef(first, raw$z[, !kept]) %*% turn
  start <- replace(numeric(raw$p), kept, qr.coef(first, raw$y))
  spread <- replace(numeric(raw$p), kept, diag(chol2inv(qr.R(first))))
  list(
    focus = I(focus), prior = prior, symmetric = symmetric,
    params = drop(start + sigma(fit) * effect %*% moments[1, ]),
    bse = sigma(fit) * sqrt(drop(spread + effect^2 %*% moments[2, ]))
  )
}

case <- function(formula, data, restrictions, inequalities, priors, focus = "Intercept") {
  fit <- lm(as.formula(formula), data)
  unit <- decompose(fit, "unit")
  list(
    formula = formula, nobs = nrow(data), ols = ols(fit),
    restricted = lapply(restrictions, restricted, fit),
    inequality = lapply(inequalities, inequality, fit),
    mixed = lapply(priors, mixed, fit),
    ridge = ridge(fit, data),
    liu = list(
      unit_length = liureg(unit), centered = liureg(decompose(fit, "centered")),
      lrmest = c(list(d = D), lrmest(decompose(fit, "raw"), D, liu_factors))
    ),
    pcr = list(scaled = components(fit, data, TRUE), centered = components(fit, data, FALSE)),
    bkw = list(perturb = belsley(model.matrix(fit)), centered = belsley(unit$z)[1]),
    vif = list(values = unname(car::vif(fit))),
    subsets = subsets(fit, data),
    wals = list(
      wals(fit, focus, "laplace", FALSE), wals(fit, focus, "laplace", TRUE),
      wals(fit, focus, "weibull", FALSE)
    )
  )
}

textile <- readLines(file.path(statsmodels, "regression", "tests", "test_theil.py"))
values <- list(
  hald = case(
    "y ~ x1 + x2 + x3 + x4", MASS::cement,
    c("x1 + x2 = 1", "x3 = 0, x4 = 0", "Intercept = 0", "x1 - x2 + x3 = 0"),
    c("x1 >= 0, x2 >= 0, x3 >= 0, x4 >= 0", "x1 + x2 <= 2, x3 >= 0.2, x4 <= 0", "x1 >= 0, x2 >= 0"),
    list(
      list("x1 - x2 + x3 = 0", 0.5^2),
      list("x1 = 1.5, x2 = 0.7, x3 = 0, x4 = 0", diag(c(0.5, 0.5, 0.25, 0.25)^2))
    )
  ),
  longley = case(
    "TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR",
    read.csv(file.path(statsmodels, "datasets", "longley", "longley.csv")),
    c("GNP + POP = 0", "GNPDEFL = 0, POP = 0", "UNEMP - ARMED = 0, GNP = 0, YEAR = 1500"),
    c(
      "GNPDEFL >= 0, GNP >= 0, UNEMP >= 0, ARMED >= 0, POP >= 0, YEAR >= 0",
      "GNP >= 0, POP >= 0, UNEMP <= 0, ARMED <= 0"
    ),
    list(
      list("GNP = 0.04", 0.02^2),
      list("GNP = 0.04, POP = 0, UNEMP = -1", diag(c(0.02, 0.1, 0.5)^2))
    ),
    focus = c("Intercept", "GNP")
  ),
  theil_textile = case(
    "lconsump ~ lincome + lprice",
    read.table(
      text = sub('""".*', "", grep("^ +19[23][0-9]\\s", textile, value = TRUE)),
      col.names = c("year", "lconsump", "lincome", "lprice")
    ),
    c("lincome = 1", "lincome + lprice = 0", "lincome = 1, lprice = -0.7"),
    c("lincome <= 1, lprice <= 0", "lincome >= 0, lprice <= 0"),
    list(
      list("lincome = 1, lprice = -0.7", rbind(c(0.15^2, -0.01), c(-0.01, 0.15^2))),
      list("lincome = 1", 0.15^2)
    )
  )
)
# lrmest refuses Longley's uncentred cross product as singular.
values$longley$ridge$lrmest <- values$longley$liu$lrmest <- NULL
jsonlite::write_json(
  values, "tests/pinned/cases.json", digits = NA, auto_unbox = TRUE, pretty = TRUE
)
