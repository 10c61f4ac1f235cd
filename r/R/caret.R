#' Use ME and MAMA in caret
#'
#' Gives a model list for the `method` of `caret::train()`. As everywhere in caret, `x` is samples x
#' genes and is used as it is, so give log values. Further arguments of `caret::train()` are fixed
#' settings, as in [geome_me()] and [geome_mama()].
#'
#' Class probabilities are the softmax of the scores. They rank samples, as for an ROC curve, but
#' are not calibrated: those of [geome_train()] are.
#'
#' @param method `"me"` or `"mama"`.
#' @param parameters The settings to tune: for ME any of `"genes"`, `"noise"`, `"g"` and `"C"`; for
#'   MAMA, `"n_signatures"` and `"epsilon"`. By default, the first.
#' @return A list for `caret::train()`.
#' @examplesIf geome_available() && requireNamespace("caret", quietly = TRUE)
#' study <- geome_simulate(studies = 1, genes = 200, missing = 0)
#' caret::train(
#'   t(SummarizedExperiment::assay(study)), factor(study$label),
#'   method = geome_caret("me"), tuneGrid = data.frame(genes = c(5, 20)),
#'   trControl = caret::trainControl("cv", 3)
#' )
#' @export
geome_caret <- function(method = c("me", "mama"), parameters = NULL) {
  method <- match.arg(method)
  candidates <- caret_candidates[[method]]
  parameters <- match.arg(parameters, names(candidates), several.ok = TRUE)
  candidates <- candidates[parameters]
  list(
    label = method_titles[[method]],
    library = NULL,
    type = "Classification",
    parameters = data.frame(parameter = parameters, class = "numeric", label = parameters),
    grid = function(x, y, len = 3, search = "grid") {
      if (search == "grid") return(expand.grid(lapply(candidates, utils::head, len)))
      every <- expand.grid(candidates)
      every[utils::head(sample(nrow(every)), len), , drop = FALSE]
    },
    fit = function(x, y, wts, param, lev, last, classProbs, ...) {
      if (!is.null(wts)) refuse("ME and MAMA take no case weights: they weight classes equally.")
      settings <- c(as.list(param[parameters]), given(...))
      fit_classifier(method, genes_by_samples(x), unname(y), settings, as_is = TRUE)
    },
    predict = function(modelFit, newdata, submodels = NULL) {
      unname(predict.geome_fit(modelFit, genes_by_samples(newdata), "class"))
    },
    prob = function(modelFit, newdata, submodels = NULL) {
      scores <- as.matrix(predict.geome_fit(modelFit, genes_by_samples(newdata), "score"))
      # A class that a resample lacks still needs its column.
      classes <- levels(modelFit$classes)
      odds <- matrix(0, nrow(scores), length(classes), dimnames = list(NULL, classes))
      odds[, colnames(scores)] <- exp(scores - apply(scores, 1, max))
      as.data.frame(proportions(odds, 1))
    },
    predictors = function(x, ...) unique(x$coefficients$gene),
    levels = function(x) levels(x$classes),
    sort = function(x) x[do.call(order, unname(x[parameters])), , drop = FALSE]
  )
}

# Caret takes the first few of each.
caret_candidates <- list(
  me = list(
    genes = c(20, 50, 200, 10, 100, 500, 5, 1000), noise = c(0.05, 0, 0.15, 0.1, 0.2),
    g = c(1, 0.25, 2, 0.5, 4), C = c(1, 0.1, 10, 0.01, 100)
  ),
  mama = list(n_signatures = c(1, 3, 5, 2, 10), epsilon = c(0.05, 0.01, 0.2, 0.1))
)

# The bootstrap repeats samples, and so their names.
genes_by_samples <- function(x) `colnames<-`(t(as.matrix(x)), NULL)
