"""Training a model for new studies, and loading one."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData

from geome.errors import GeomeError
from geome.files import PathLike
from geome.models.new_samples import matched_genes
from geome.models.saved import Model
from geome.pool.gene_columns import by_values
from geome.validation.cluster import Cluster
from geome.validation.fits import calibrated_sharpness, calibration_fits, run_fits
from geome.workflows.fetching import fetch
from geome.workflows.preparing import AnyLabels, checked_methods, labelled_data, run_record

if TYPE_CHECKING:
    from distributed import Client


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
    """Train on all labelled samples, and calibrate on held-out studies or folds.

    The parameters are those of `evaluate`, with one method.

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
    data = labelled_data(adata, label, group=group, methods=[chosen.name])
    fits = calibration_fits(data, chosen, np.arange(len(data.samples)))
    if not fits:
        raise GeomeError(
            "Holding out any group leaves fewer than two classes, so no probability can be "
            "calibrated. A group should hold one patient's samples: check the groups."
        )
    [outcomes] = run_fits(data, [fits], cluster, "Calibrating")
    arguments = {"adata": adata, "label": label, "method": method, "group": group, "tune": tune}
    return Model(
        method=chosen,
        # The caller may change their array later.
        training=replace(data.training, values=data.training.values.copy()),
        classes=data.classes,
        genes=data.gene_table(np.arange(len(data.genes))),
        sharpness=calibrated_sharpness(data, fits, outcomes),
        batch_names=data.samples.drop_duplicates().to_numpy().tolist(),
        provenance=run_record(data, "train", arguments),
    )


def load(path: PathLike) -> Model:
    """Read a model that `Model.save` or ``geome train`` wrote."""
    return Model.load(path)


def fetch_for(model: Model, sources: list[str], options: dict[str, Any]) -> AnnData:
    """Fetch new samples with the ids that the model knows."""
    new = fetch(*sources, ids=model.ids, **options)
    found = len(np.unique(matched_genes(model.genes, new)[0]))
    if model.ids == "native" and 2 * found < min(len(model.genes), new.n_vars):
        # The training table's own names may be gene ids, to which new probes can be mapped.
        for column in by_values("", model.genes.index.tolist()):
            if column.kind in ("unigene", "entrez", "symbol"):
                return fetch(*sources, ids=column.kind, **options)
    return new
