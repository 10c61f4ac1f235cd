"""The ME paper's protocol."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from anndata import AnnData

from geome.files import PathLike
from geome.methods.kernels import KERNELS, check_kernel
from geome.methods.svm import C_GRID, NOISE_GRID
from geome.pool.labels import AnyLabels
from geome.report.sweep import SweepReport
from geome.validation.cluster import Cluster
from geome.validation.dataset import labelled_data
from geome.validation.groups import NONE
from geome.validation.sweep import run_sweep
from geome.validation.sweep_grid import checked_grid
from geome.validation.sweep_tables import SweepTables
from geome.workflows.results import SWEEP_TABLES, SavedResult
from geome.workflows.run_setup import run_record

if TYPE_CHECKING:
    from distributed import Client


class Sweep(SweepTables, SavedResult):
    """The result of `sweep`. Printing it gives the summary that the command prints."""

    _saved_tables = SWEEP_TABLES
    _report_type = SweepReport


def sweep(
    adata: AnnData | PathLike,
    label: AnyLabels,
    *,
    kernels: str | Iterable[str] = KERNELS,
    genes: int | Iterable[int] = (5, 10, 20, 50, 100),
    noise: float | Iterable[float] = NOISE_GRID,
    C: float | Iterable[float] = C_GRID,
    svd: float | Iterable[float] = (),
    apart: bool = True,
    group: AnyLabels | None = None,
    positive: object = None,
    client: "Client | str | None" = None,
    workers: int | None = None,
) -> Sweep:
    """Compute leave-one-out accuracy over gene counts x noise x kernel parameter x C.

    This is the protocol of Fujibuchi and Kato (2007), with no study adjustment. Its maxima are
    optimistic; for the accuracy to expect on a new study, use `evaluate`.

    Parameters
    ----------
    adata, label, positive, client, workers
        As for `evaluate`.
    group
        As for `evaluate`, but the paper leaves out single arrays, so only "auto" finds patients.
    kernels
        Any of "linear", "polynomial", "rbf", "ekm", "saigo" and "me".
    genes
        How many of each fold's top-ranked genes to use.
    noise
        The paper's nu: the share of values that the kNND distance assumes to be noise.
    C
        The SVM's costs.
    svd
        Also try SVD denoising that keeps these shares of the variance, such as 0.9.
    apart
        With several studies, also sweep each by itself.

    Returns
    -------
    Sweep
        With ``table``, ``summary``, ``best``, ``windows``, ``apart``, ``genes`` and ``metrics``.

    Examples
    --------
    >>> import geome
    >>> pooled = geome.simulate(studies=1, samples=16, genes=200)
    >>> len(geome.sweep(pooled, "label", kernels="me", genes=[5, 20], noise=0.05).table)
    154
    """
    cluster = Cluster(client, workers)
    grid = checked_grid(kernels=kernels, genes=genes, noise=noise, costs=C, svd=svd)
    data = labelled_data(adata, label, group=NONE if group is None else group, as_given=True)
    for kernel in grid.kernels:
        check_kernel(kernel, samples=len(data.samples))
    positive_code = data.positive_class(positive)
    grid = grid.within(len(data.genes))
    arguments = {"adata": adata, "label": label, "kernels": grid.kernels, "genes": grid.genes}
    arguments |= {"noise": grid.noises, "C": grid.costs, "svd": grid.svds, "apart": apart}
    run = run_record(data, "sweep", arguments | {"group": group, "positive": positive})
    return Sweep(data, run_sweep(data, grid, cluster, apart=apart), positive_code, run)
