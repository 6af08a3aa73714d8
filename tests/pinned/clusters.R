# Rscript tests/pinned/clusters.R
library(clubSandwich)

chicks <- as.data.frame(ChickWeight)
chicks$Chick <- as.character(chicks$Chick)
row <- function(fit, cluster, types = c("CR2", "CR3")) {
  found <- lapply(types, function(type) {
    test <- coef_test(fit, vcov = type, cluster = cluster)
    list(bse = test$SE, df = test$df_Satt, pvalues = test$p_Satt)
  })
  setNames(found, types)
}
diets <- lm(weight ~ Time + Diet, chicks)
sum <- linear_contrast(diets, vcovCR(diets, chicks$Chick, "CR2"), matrix(c(0, 2, 1, -1, 0), 1))
weighted <- function(formula) lm(formula, chicks, weights = 1 + Time + as.numeric(Diet)^2)

values <- list(
  weighted = row(weighted(weight ~ Time + Diet), chicks$Chick, "CR2"),
  weighted_effects = row(
    weighted(weight ~ I(Time * as.numeric(Diet)) + Chick + factor(Time)), chicks$Chick, "CR2"
  ),
  diets = row(diets, chicks$Chick),
  contrast = list(bse = sum$SE, lower = sum$CI_L, upper = sum$CI_U),
  effects = row(lm(weight ~ Time + I(Time^2) + Chick, chicks), chicks$Chick, "CR2"),
  cars = row(lm(mpg ~ wt + hp, mtcars), seq_len(32))
)
jsonlite::write_json(values, "tests/pinned/clusters.json", digits = NA, auto_unbox = TRUE)
