through_python <- function(x, build) {
  needs_python()
  geome_available()
  python <- reticulate::py_run_string(convert = FALSE, "
def through(data):
    from geome.io import bioconductor, r_values
    adata = bioconductor.from_parts(r_values.from_r(r_values.unserialize(data)))
    return r_values.serialize(r_values.to_r(bioconductor.to_parts(adata)))
")
  build(unserialize(reticulate::py_to_r(python$through(pack(as_parts(x))))))
}

test_that("an ExpressionSet and a SummarizedExperiment come back identical", {
  set <- awkward_set()
  back <- through_python(set, as_expression_set)
  expect_identical(contents(back), contents(set))
  # Testthat's own comparison does not tell NA from NaN.
  expect_true(identical(contents(back), contents(set)))
  summarized <- awkward_summarized()
  back <- through_python(summarized, as_summarized_experiment)
  expect_true(identical(contents(back), contents(summarized)))
})

test_that("one sample, one gene and no annotation come back identical", {
  for (set in list(awkward_set()[1, 1], awkward_set()[1:2, 1:2], Biobase::ExpressionSet(diag(2)))) {
    back <- through_python(set, as_expression_set)
    expect_true(identical(contents(back), contents(set)))
  }
})

test_that("list columns and run lengths become plain columns", {
  x <- awkward_summarized()
  SummarizedExperiment::rowData(x)$genes <- list(c("A", "B"), "C", character())
  x$run <- S4Vectors::Rle(c(1L, 1L, 2L, 2L))
  back <- through_python(x, as_summarized_experiment)
  expect_identical(SummarizedExperiment::rowData(back)$genes, c("A /// B", "C", ""))
  expect_identical(back$run, c(1L, 1L, 2L, 2L))
})

test_that("every kind of data gives the same calls", {
  pooled <- small_pool(studies = 1, missing = 0)
  values <- exprs_of(pooled)
  labels <- factor(pooled$label)
  set <- Biobase::ExpressionSet(values)
  set$class <- labels
  scores <- function(...) geome_evaluate(..., cv = 3)$predictions[c("predicted", "score_case")]
  expected <- scores(pooled, "label")
  expect_identical(scores(set, "class"), expected)
  expect_identical(scores(list(set), "class"), expected)
  expect_identical(scores(values, labels), expected)
  expect_identical(scores(as.data.frame(values), pooled$label), expected)
  expect_identical(scores(values, rev(stats::setNames(labels, colnames(values)))), expected)
  expect_equal(scores(2^pmax(values, 0), labels), scores(pmax(values, 0), labels))
})

test_that("the objects of a list are studies, named as GEOquery or the user names them", {
  values <- exprs_of(small_pool(missing = 0))
  sets <- list(
    `GSE1-GPL5_series_matrix.txt.gz` = values[, 1:20],
    `GSE1-GPL6_series_matrix.txt.gz` = values[, 21:30],
    mine = values[, 31:60]
  )
  expect_identical(c(table(geome_fetch(sets, ids = "native")$study)), c(GSE1 = 30L, mine = 30L))
})

test_that("an unmeasured gene is NA, and pooled data passes through a file", {
  pooled <- small_pool()
  expect_true(anyNA(exprs_of(pooled)) && !any(is.nan(exprs_of(pooled))))
  path <- geome_save(pooled, tempfile(fileext = ".h5ad"))
  expect_identical(exprs_of(geome_fetch(path, ids = "native")), exprs_of(pooled))
})

test_that("rules ignore GEOquery's columns on the whole study", {
  pooled <- small_pool(studies = 1)
  pooled$geo_accession <- colnames(pooled)
  pooled$treatment_protocol_ch1 <- "each case and control was biopsied"
  labels <- geome_label(pooled, c(ill = "case", well = "control", well = "title: nobody"))
  expect_identical(unname(labels == "ill"), pooled$label == "case")
})

test_that("a folder of samples is read, with the signal that the user picks", {
  dir.create(folder <- tempfile())
  for (i in 1:2) {
    table <- data.frame(gene_id = c("TP53", "MYC"), TPM = c(1.5, 2.5) * i, NumReads = c(30, 40) * i)
    write.csv(table, file.path(folder, paste0("s", i, ".csv")), row.names = FALSE)
  }
  expect_equal(exprs_of(geome_read(folder))["MYC", ], c(s1 = 40, s2 = 80))
  pooled <- geome_fetch(folder, ids = "native", scale = "log2", signal = "TPM")
  expect_equal(exprs_of(pooled)["MYC", ], c(s1 = 2.5, s2 = 5))
})
