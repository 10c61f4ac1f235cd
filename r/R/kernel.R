#' The kNND distance and the maximum-entropy kernel
#'
#' `geome_knnd()` gives the k-nearest-neighbour denoised distance between samples, over all genes.
#' `geome_kernel()` finds the kernel of greatest entropy that keeps samples within their distances.
#' Neither sees a label, so give them the training and test samples together.
#'
#' @inheritParams geome_describe
#' @param noise The share of values that are assumed to be noise, from 0 to below 1.
#' @param standardize Bring the values to log2, and each gene to SD 1. `FALSE` changes nothing.
#' @param distances A `dist` object or a symmetric matrix. It need not obey the triangle inequality.
#' @param g The paper's G, which loosens the bounds on the distances.
#' @param tol The residual at which the solve stops.
#' @return `geome_knnd()` gives a `dist` object. `geome_kernel()` gives a positive semidefinite
#'   matrix of trace 1, with the attributes `converged`, `residual` and `evaluations`. Multiply it
#'   by the number of samples to put it on the scale that an SVM's usual costs suit.
#' @inherit geome_sweep references
#' @examplesIf geome_available() && requireNamespace("kernlab", quietly = TRUE)
#' study <- geome_simulate(studies = 1, genes = 100, effect = 2)
#' kernel <- geome_kernel(geome_knnd(study, noise = 0.05), g = 1)
#' kernlab::ksvm(kernlab::as.kernelMatrix(ncol(kernel) * kernel), factor(study$label))
#' @export
geome_knnd <- function(data, noise, standardize = TRUE) {
  sources <- if (isTRUE(standardize)) as_sources(data) else as_they_are(data)
  reply <- ask("knnd", data = sources, noise = noise, standardize = isTRUE(standardize))
  dimnames(reply$distances) <- list(reply$samples, reply$samples)
  structure(stats::as.dist(reply$distances), method = "kNND", call = NULL)
}

#' @rdname geome_knnd
#' @export
geome_kernel <- function(distances, g, tol = NULL) {
  if (!inherits(distances, "dist") && !(is.matrix(distances) && is.numeric(distances))) {
    refuse("Give distances between samples, such as geome_knnd(data, noise = 0.05).")
  }
  distances <- as.matrix(distances)
  reply <- ask("kernel", distances = as_doubles(distances), settings = given(g = g, tol = tol))
  if (!reply$converged) warning("The kernel did not converge: its residual is ", reply$residual)
  structure(
    reply$kernel,
    dimnames = dimnames(distances), converged = reply$converged, residual = reply$residual,
    evaluations = reply$evaluations
  )
}
