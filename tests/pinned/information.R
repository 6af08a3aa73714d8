# Rscript tests/pinned/information.R > tests/pinned/information.json
# Inequality least squares, best subsets and stepwise selection on R's copy of the stack loss data
# and of Longley's, rescaled to the units of statsmodels' copy.
library(jsonlite)

data <- with(longley, data.frame(
  TOTEMP = round(1000 * Employed), GNPDEFL = GNP.deflator, GNP = round(1000 * GNP),
  UNEMP = round(10 * Unemployed), ARMED = round(10 * Armed.Forces),
  POP = round(1000 * Population), YEAR = Year
))
full <- lm(TOTEMP ~ ., data)
subsets <- summary(leaps::regsubsets(TOTEMP ~ ., data))
stepped <- function(start, direction, k) {
  as.list(coef(step(start, formula(terms(full)), direction = direction, k = k, trace = 0)))
}

# AIRFLOW + WATERTEMP = 1.8, then AIRFLOW <= 0.6, ACIDCONC >= 0 and WATERTEMP >= 0.
x <- model.matrix(stack.loss ~ ., stackloss)
rows <- rbind(c(0, 1, 1, 0), c(0, -1, 0, 0), c(0, 0, 0, 1), c(0, 0, 1, 0))
programme <- quadprog::solve.QP(
  crossprod(x), crossprod(x, stackloss$stack.loss), t(rows), c(1.8, -0.6, 0, 0), meq = 1
)

cat(toJSON(list(
  inequality = list(params = programme$solution, multipliers = programme$Lagrangian[-1]),
  subsets = list(
    terms = apply(subsets$which, 1, function(row) names(which(row)), simplify = FALSE),
    ssr = subsets$rss, cp = subsets$cp
  ),
  step = list(
    both = stepped(full, "both", 2), backward = stepped(full, "backward", 2),
    forward = stepped(lm(TOTEMP ~ 1, data), "forward", 2)
  )
), digits = NA, auto_unbox = TRUE, pretty = TRUE), "\n")
