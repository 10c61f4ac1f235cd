test_that("calls keep the levels, their order and their spelling", {
  pooled <- small_pool()
  levels <- c("z\u00e9ro ", "unused", "\u75c5")
  pooled$class <- factor(levels[ifelse(pooled$label == "case", 3, 1)], levels, ordered = TRUE)
  pooled$class[1] <- NA
  calls <- geome_evaluate(pooled, "class")$predictions
  expect_identical(calls$true, pooled$class[-1])
  expect_gt(mean(calls$predicted == calls$true), 0.8)
  for (fitter in list(geome_train, geome_me, geome_mama)) {
    study <- pooled[, 1:30]
    called <- predict(fitter(study, study$class), study, type = "class")
    expect_identical(attributes(unname(called)), attributes(pooled$class))
    expect_gt(mean(called == study$class, na.rm = TRUE), 0.9)
  }
})

test_that("logical and numeric labels give factors, as columns or as vectors", {
  study <- small_pool(studies = 1)
  study$ill <- study$label == "case"
  study$dose <- ifelse(study$ill, 10, 2)
  expect_identical(geome_evaluate(study, "ill", cv = 3, positive = FALSE)$metrics$positive, "FALSE")
  for (column in c("ill", "dose")) {
    expected <- as.character(study[[column]])
    for (label in list(column, study[[column]])) {
      calls <- geome_evaluate(study, label, cv = 3)$predictions
      expect_identical(as.character(calls$true), expected)
      expect_setequal(levels(predict(geome_me(study, label), study)$predicted), expected)
      expect_setequal(levels(predict(geome_train(study, label), study)$predicted), expected)
    }
  }
})

test_that("genes are matched by name, and one sample can be called", {
  study <- small_pool(studies = 1)
  fit <- geome_me(study, "label", genes = 10)
  expected <- predict(fit, study)
  expect_identical(predict(fit, study[rev(rownames(study)), ]), expected)
  expect_equal(predict(fit, exprs_of(study)[, 2, drop = FALSE]), expected[2, ])
  expect_identical(nrow(coef(fit)), 10L)
  expect_error(predict(fit, study[rownames(study) != coef(fit)$gene[1], ]), "lacks 1 of the fit")
  unnamed <- unname(exprs_of(study))
  expect_error(predict(geome_train(unnamed, study$label), unnamed[-1, ]), "149 rows with no names")
})

test_that("values that are to stay as they are do not get logged", {
  study <- small_pool(studies = 1, missing = 0)
  raw <- 2^exprs_of(study)
  expect_equal(c(geome_knnd(raw, noise = 0, standardize = FALSE)), c(stats::dist(t(raw)))^2)
  fit <- geome_mama(raw, study$label, scale = "log")
  expect_identical(fit$training$values, unname(raw))
  expect_gt(mean(predict(fit, raw, type = "class") == as.character(study$label)), 0.9)
  expect_error(predict(fit, list(raw, raw)), "one object or matrix")
})

test_that("a fit outlives its Python object", {
  study <- small_pool(studies = 1)
  study$label[1] <- NA
  for (fitter in list(geome_train, geome_me, geome_mama)) {
    fit <- fitter(study, "label")
    expected <- predict(fit, study)
    token <- attr(fit, "handle")$token
    stored <- serialize(fit, NULL)
    rm(fit)
    gc()
    expect_false(ask("holds", token = token))
    expect_identical(predict(unserialize(stored), study), expected)
  }
})

test_that("a model gives probabilities, and declines a sample with too few genes", {
  pooled <- small_pool()
  model <- geome_train(pooled[, 1:60], "label")
  new <- exprs_of(pooled)[, 61:90]
  new[-(1:3), 1] <- NA
  expect_identical(unname(is.na(predict(model, new, type = "class"))), seq_len(30) == 1)
  forced <- predict(model, new, force = TRUE)
  expect_false(anyNA(forced$predicted))
  expect_identical(!is.na(forced$declined), seq_len(30) == 1)
  chances <- predict(model, new, type = "prob")
  expect_named(chances, c("case", "control"))
  expect_equal(unname(rowSums(chances)[-1]), rep(1, 29))
  expect_identical(predict(geome_load(geome_save(model, tempfile())), new), predict(model, new))
})

test_that("a sample is called alone, unless the user says what they know of its cohort", {
  pooled <- small_pool()
  pooled$ill <- pooled$label == "case"
  model <- geome_train(pooled[, 1:60], "ill")
  new <- pooled[, 61:90]
  signature <- coef(model)
  # This laboratory makes every sample look ill.
  shift <- signature$log2_fold_change[match(rownames(new), signature$gene)]
  SummarizedExperiment::assay(new) <- exprs_of(new) + replace(shift, is.na(shift), 0)
  right <- function(...) mean(predict(model, new, type = "class", ...) == new$ill)
  expect_equal(predict(model, new[, 5]), predict(model, new)[5, ])
  expect_lt(right(), 0.7)
  expect_gt(right(mixed = TRUE), right() + 0.15)
  new$told <- replace(new$ill, -which(!new$ill)[1:6], NA)
  expect_gt(right(known = "told"), right() + 0.15)
  named <- stats::na.omit(stats::setNames(new$told, colnames(new)))
  for (known in list(new$told, factor(new$told), rev(named))) {
    expect_equal(predict(model, new, known = known), predict(model, new, known = "told"))
  }
  expect_error(predict(model, new, known = c(S61 = "well")), "not one of the model's classes")
  expect_error(predict(model, new, mixed = "no"), "TRUE or FALSE")
  expect_error(predict(geome_me(new, "label"), new, mixed = TRUE), "use geome_train")
})

test_that("a model names its genes' classes as the labels do, and holds no sample's name", {
  pooled <- small_pool()
  colnames(pooled) <- paste0("patient-", 1:90)
  label <- factor(ifelse(pooled$label == "case", "ill ", "healthy"), c("ill ", "healthy"))
  model <- geome_train(pooled, label)
  first <- coef(model)[1, ]
  expect_identical(first$class, factor("ill ", levels(label)))
  means <- tapply(exprs_of(pooled)[first$gene, ], label, mean, na.rm = TRUE)
  expect_identical(first$direction, if (means[1] > means[2]) "up" else "down")
  expect_length(grepRaw("patient-", serialize(model, NULL), fixed = TRUE), 0)
})

test_that("results print, summarise, plot and save", {
  pooled <- small_pool()
  result <- geome_evaluate(pooled, "label", method = c("me", "mama"), group = rep(1:45, each = 2))
  swept <- geome_sweep(pooled[, 1:14], "label", kernels = "me", genes = c(5, 10), noise = 0.05)
  fits <- list(geome_train(pooled, "label"), geome_mama(pooled[, 1:30], "label"))
  expect_output(print(result), "Balanced accuracy")
  expect_identical(rownames(summary(result)), c("me", "mama"))
  expect_identical(summary(result)$mixed[1], result$metrics$mixed)
  expect_identical(levels(result$predictions$mixed_call), levels(result$predictions$true))
  expect_setequal(swept$table$genes, c(5, 10))
  for (fit in fits) expect_output(print(summary(fit)), coef(fit)$gene[1])
  pages <- file.path(tempfile(), "%d.pdf")
  dir.create(dirname(pages))
  grDevices::pdf(pages, onefile = FALSE)
  for (x in c(list(result, swept), fits)) plot(x, main = "A title")
  geome_figure(result, "confusion")
  grDevices::dev.off()
  expect_length(dir(dirname(pages)), 5)
  folder <- geome_save(result, tempfile())
  expect_true(file.exists(file.path(folder, "report.html")))
  written <- utils::read.csv(file.path(folder, "predictions.csv"))
  expect_identical(written$predicted, as.character(result$predictions$predicted))
})

test_that("kernlab takes the kernel", {
  skip_if_not_installed("kernlab")
  study <- small_pool(studies = 1, samples = 40)
  kernel <- geome_kernel(geome_knnd(study, noise = 0.05), g = 1)
  expect_equal(sum(diag(kernel)), 1)
  expect_identical(rownames(kernel), colnames(study))
  labels <- factor(study$label)
  machine <- kernlab::ksvm(kernlab::as.kernelMatrix(40 * kernel[1:30, 1:30]), labels[1:30])
  new <- kernlab::as.kernelMatrix(40 * kernel[31:40, kernlab::SVindex(machine)])
  expect_gte(mean(kernlab::predict(machine, new) == labels[31:40]), 0.8)
})

test_that("caret trains ME and MAMA", {
  skip_if_not_installed("caret")
  study <- small_pool(studies = 1, missing = 0)
  x <- t(exprs_of(study))
  y <- factor(study$label, c("control", "case"))
  control <- caret::trainControl(
    "boot", 2,
    classProbs = TRUE, summaryFunction = caret::twoClassSummary
  )
  set.seed(1)
  for (method in c("me", "mama")) {
    trained <- caret::train(
      x, y,
      method = geome_caret(method), tuneLength = 2, metric = "ROC", trControl = control
    )
    expect_identical(nrow(trained$results), 2L)
    expect_gt(min(trained$results$ROC), 0.8)
    direct <- do.call(paste0("geome_", method), c(list(study, y), trained$bestTune))
    expect_identical(predict(trained, x), unname(predict(direct, study, type = "class")))
  }
})
