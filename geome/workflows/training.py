"""Training a model for new studies, and loading one."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData

from geome.errors import GeomeError
from geome.files import PathLike
from geome.io.geo import is_gpl
from geome.models.catalog import Method
from geome.models.classifier import Classifier, CombinedBatches
from geome.models.model import Model
from geome.models.saved import read_model
from geome.models.signature import describe_genes, signature_table
from geome.models.summaries import SMALLEST_GROUP, Summaries, members
from geome.pool.labels import AnyLabels
from geome.progress import log
from geome.validation.cluster import Cluster
from geome.validation.dataset import LabelledData, labelled_data
from geome.validation.evaluate import calibrated_temperature, calibration_fits, run_fits
from geome.workflows.run_setup import checked_methods, run_record

if TYPE_CHECKING:
    from distributed import Client

_PUBLIC = ("http://", "https://", "ftp://")
_PATH = re.compile(r"[/\\]|\.[A-Za-z]\w{1,3}$")


def train(
    adata: AnnData | PathLike,
    label: AnyLabels,
    *,
    method: Any = "me",
    group: AnyLabels | None = None,
    tune: bool = False,
    client: "Client | str | None" = None,
    workers: int | None = None,
) -> Model:
    """Fit a frozen model to all labelled samples, and calibrate it on held-out studies or folds.

    Parameters
    ----------
    adata
        Pooled data, or the path of its file.
    label
        A column of ``obs``, a sheet's path, a Series by sample, or a list in the samples' order.
        Unlabelled samples are left out.
    method
        One of the methods of `evaluate`. A kernel chosen by name keeps training values, and a
        scikit-learn classifier cannot be saved.
    group
        As for `evaluate`. Calibration and tuning never split a group.
    tune
        Choose a kernel's settings by cross-validation in the training samples.
    client
        A Dask client, or a scheduler's address. By default the work runs on local threads.
    workers
        The number of local threads; by default one for each core.

    Returns
    -------
    Model

    Examples
    --------
    >>> import geome
    >>> pooled = geome.simulate(genes=300)
    >>> is_new = pooled.obs["study"] == "simulated-3"
    >>> model = geome.train(pooled[~is_new], "label")
    >>> model.predict(pooled[is_new]).columns[:3].tolist()
    ['predicted', 'probability', 'share_measured']
    """
    (chosen, *others), cluster = checked_methods(method, tune), Cluster(client, workers)
    if others:
        raise GeomeError("A model has one method. Compare several with evaluate.")
    return _fitted(labelled_data(adata, label, group=group), chosen, cluster)


def load(path: PathLike) -> Model:
    """Read a model that `Model.save` or ``geome train`` wrote.

    Parameters
    ----------
    path
        A model file of any released format. Opening it runs no code.

    Returns
    -------
    Model

    Examples
    --------
    >>> import geome, tempfile
    >>> model = geome.train(geome.simulate(genes=300), "label")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     geome.load(model.save(f"{folder}/simulated.geome")).classes.tolist()
    ['case', 'control']
    """
    stored = read_model(path)
    if isinstance(stored, Model):
        return stored
    log.warning(
        "This model is in format 1, which holds its training samples, so it is trained anew. "
        "Save the model again to freeze it."
    )
    try:
        model = _fitted(labelled_data(stored.adata, stored.labels), stored.method, Cluster())
    except GeomeError as error:
        raise GeomeError(f"Cannot read {path}: {error}") from error
    origins = {name: stored.provenance.get(name) for name in ("data_sha256", "ids", "sources")}
    return replace(model, provenance=_without_paths(model.provenance | origins))


def _fitted(data: LabelledData, method: Method, cluster: Cluster) -> Model:
    fits = calibration_fits(data, method, np.arange(len(data.samples)))
    if not fits:
        raise GeomeError(
            "Holding out any group leaves fewer than two classes, so no probability can be "
            "calibrated. A group should hold one patient's samples: check the groups, or give "
            "the group none."
        )
    if method.keeps_samples:
        log.warning(
            f"A model of the method {method.name} holds training samples' values and classes, on "
            "its own genes. The default method holds none."
        )
    summaries = Summaries.of(data.training, cluster.map_here)
    [outcomes] = run_fits(data, summaries, [fits], cluster, "Calibrating")
    with cluster.one_blas_thread():
        classifier = Classifier.fit(method, CombinedBatches.of(summaries))
        described = describe_genes(classifier, data.training, data.positive_class())
    arguments = {"adata": ..., "label": ..., "method": method.name, "tune": method.tune}
    return Model(
        method=method,
        classifier=classifier.on_own_genes(),
        classes=data.classes,
        class_sizes=np.bincount(data.training.codes).tolist(),
        genes=data.gene_table(classifier.scorer.reference.genes),
        signature=signature_table(data.gene_table(classifier.genes), data.classes, *described),
        temperature=calibrated_temperature(data, fits, outcomes),
        batch_names=_public_names(data),
        provenance=_without_paths(run_record(data, "train", arguments)),
    )


def _public_names(data: LabelledData) -> list[list[str]]:
    """Name the batches, but by number where a name may be a patient's, a file's or a folder's."""
    sizes = data.samples["study"].value_counts()
    numbers = {study: f"study {number + 1}" for number, study in enumerate(sorted(sizes.index))}
    names = []
    for number, rows in enumerate(members(data.training.batches)):
        study, platform = data.samples.iloc[rows[0]]
        if sizes[study] < SMALLEST_GROUP or study in data.samples.index or _PATH.search(study):
            study = numbers[study]
        is_private = len(rows) < SMALLEST_GROUP or _PATH.search(platform)
        names.append(
            [study, f"platform {number + 1}" if is_private and not is_gpl(platform) else platform]
        )
    return names


def _without_paths(run: dict[str, Any]) -> dict[str, Any]:
    """Keep only the checksums of local files. Their names can give away a user or a patient."""
    sources = [
        source
        if source["address"].startswith(_PUBLIC)
        else dict.fromkeys(source, "") | {"sha256": source["sha256"]}
        for source in run["sources"] or []
    ]
    return run | {"sources": sources}
