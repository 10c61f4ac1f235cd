"""The steps that evaluate, sweep and train share: labels, guards and the record of the run."""

import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from geome.errors import GeomeError, name_some
from geome.files import PathLike
from geome.io.h5ad import as_pooled
from geome.methods.kernels import KERNELS, check_kernel
from geome.models.catalog import make_model
from geome.models.training_set import Method, TrainingSet, batch_numbers
from geome.pool.labels import Labels, resolve_labels
from geome.pool.quality import find_duplicates
from geome.pool.scale import log2_values
from geome.progress import log
from geome.validation import guards
from geome.validation.journal import library_versions
from geome.validation.labelled import LabelledData

#: Labels keyed by sample, or one for each sample in order.
AnyLabels: TypeAlias = Labels | Sequence[Any] | np.ndarray | pd.Categorical

_IN_ORDER = (list, tuple, np.ndarray, pd.api.extensions.ExtensionArray)
_TUNABLE = ("me-alone", *KERNELS)


def labelled_data(
    data: AnnData | PathLike,
    label: AnyLabels,
    *,
    group: AnyLabels | None,
    methods: Iterable[str],
    as_given: bool = False,
) -> LabelledData:
    """Keep the labelled samples, join those that must not be split, and apply the guards.

    Unlogged values are logged, unless they are wanted ``as_given``.
    """
    adata = as_pooled(data)
    label = _keyed(label, adata, "label")
    labels = resolve_labels(adata, label)
    labelled = labels.notna().to_numpy()
    if not labelled.all():
        log.info(f"Leaving out the samples with no label: {name_some(labels.index[~labelled])}.")
    labels = labels[labelled].cat.remove_unused_categories()
    guards.refuse_unlearnable(labels)
    for kernel in sorted(set(methods) & set(KERNELS)):
        check_kernel(kernel, samples=len(labels))
    samples = adata.obs.loc[labelled, ["study", "platform"]]
    values = np.asarray(adata.X) if as_given else log2_values(adata)
    values = np.ascontiguousarray(values if labelled.all() else values[labelled])
    classes = _classes(labels, adata.obs.get(label) if isinstance(label, str) else label)
    codes = labels.cat.codes.to_numpy(np.intp)
    training = TrainingSet(values, codes, batch_numbers(samples), len(classes))
    declared = pd.Series(np.nan, samples.index)
    if group is not None:
        declared = resolve_labels(adata, _keyed(group, adata, "group"), role="group")[labelled]
    result = LabelledData(
        training=training,
        classes=classes,
        samples=samples,
        genes=adata.var,
        groups=guards.linked_groups(declared, _look_alikes(training, samples.index)),
        unpaired=guards.unpaired_chips(samples, declared),
        provenance=dict(adata.uns.get("geome", {})),
    )
    guards.refuse_confounding(result)
    if result.unpaired.any():
        log.info(
            f"{name_some(samples['study'][result.unpaired].unique())}: the platforms may hold the "
            "same tissues, so none is tested against another. Give a group to say which do."
        )
    return result


def checked_methods(method: Any, tune: bool) -> list[Method]:
    """Turn one method or several into a list, refusing an unknown one before any work."""
    listed = list(method) if isinstance(method, list | tuple) else [method]
    listed = [one for m in listed for one in (_names(m) if isinstance(m, str) else [m])]
    if not listed:
        raise GeomeError("Give at least one method.")
    methods = [Method(m, tune and isinstance(m, str) and m in _TUNABLE) for m in listed]
    for each in methods:
        make_model(each.classifier, tune=each.tune)
    if tune and (untuned := [each.name for each in methods if not each.tune]):
        log.info(f"Only the kernel methods are tuned, so not {name_some(untuned)}.")
    return methods


def run_record(data: LabelledData, function: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Record what a reader needs in order to repeat a run."""
    spelled = ", ".join(f"{name}={_spelled(name, value)}" for name, value in arguments.items())
    return {
        "command": f"geome.{function}({spelled})",
        "data_sha256": data.checksum,
        "ids": data.provenance.get("ids"),
        "organism": data.provenance.get("organism"),
        "sources": pd.DataFrame(data.provenance.get("sources")).astype(str).to_dict("records"),
        "versions": library_versions() | {"python": platform.python_version()},
    }


def _names(methods: str) -> list[str]:
    return methods.lower().replace(",", " ").split()


def _keyed(given: Any, adata: AnnData, role: str) -> Labels:
    if not isinstance(given, _IN_ORDER):
        return given
    if np.ndim(given) != 1 or len(given) != adata.n_obs:
        raise GeomeError(
            f"Give one {role} for each of the {adata.n_obs:,} samples, in their order."
        )
    return pd.Series(given, index=adata.obs_names)


def _spelled(name: str, value: object) -> str:
    by_sample = name in ("label", "group") and isinstance(value, _IN_ORDER)
    if by_sample or isinstance(value, AnnData | pd.Series | pd.DataFrame | Mapping):
        return name
    return repr(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _classes(labels: pd.Series, given: object) -> pd.Index:
    """Give the classes, as numbers or booleans again if that is how they were given."""
    if isinstance(given, pd.Series):
        originals = pd.Index(given.dropna().unique().tolist())
        if originals.inferred_type in ("integer", "floating", "boolean") and given.index.is_unique:
            examples = given.reindex(labels.drop_duplicates().sort_values().index)
            if examples.notna().all():
                return pd.Index(examples.tolist())
    return labels.cat.categories


def _look_alikes(training: TrainingSet, samples: pd.Index) -> np.ndarray:
    pairs = find_duplicates(training.values, training.batches)[["first", "second"]].to_numpy(int)
    if len(pairs):
        names = (f"{samples[first]} = {samples[second]}" for first, second in pairs)
        log.info(f"These samples look duplicated, and are never split: {name_some(names)}.")
    return pairs
