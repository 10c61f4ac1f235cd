# combat_glmnet.R's pipeline, for fixed training studies and one new study.
# Usage: Rscript combat_glmnet_across.R NEW.csv.gz TRAINING.csv.gz...
suppressMessages({ library(sva); library(glmnet) })
set.seed(1)

files <- commandArgs(TRUE)
tables <- lapply(files, function(f) as.matrix(read.csv(f, row.names = 1)))
sheets <- lapply(sub("csv\\.gz$", "samples.csv", files), read.csv)
shared <- Reduce(intersect, lapply(tables, rownames))
x <- na.omit(do.call(cbind, lapply(tables, function(m) {
  m <- m[shared, ]
  m[is.na(m)] <- rowMeans(m, na.rm = TRUE)[row(m)[is.na(m)]]
  (m - mean(m, na.rm = TRUE)) / sd(m, na.rm = TRUE)
})))
y <- factor(unlist(lapply(sheets, `[[`, "label")))
study <- rep(seq_along(files), sapply(sheets, nrow))
invisible(capture.output(z <- t(suppressMessages(ComBat(x, study)))))

old <- study > 1
folds <- if (length(files) > 3) study[old] - 1 else sample(rep(1:5, length.out = sum(old)))
weights <- as.numeric(1 / table(y[old])[y[old]])
net <- suppressWarnings(cv.glmnet(z[old, ], y[old], weights = weights / mean(weights),
  foldid = folds, family = "multinomial", alpha = 0.9, standardize = FALSE))
called <- predict(net, z[!old, ], s = "lambda.min", type = "class")
cat(mean(tapply(called == y[!old], y[!old], mean)), "\n")
