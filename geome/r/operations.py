"""What the R functions ask for: each converts arguments, calls geome and converts the result."""

import tempfile
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import geome
from geome.errors import GeomeError
from geome.io.bioconductor import to_parts
from geome.io.h5ad import as_pooled, write_pooled
from geome.io.r_values import plain
from geome.methods.gene_statistics import standardize_genes
from geome.progress import log
from geome.r import inputs, kept
from geome.r.classifiers import NamedClassifier
from geome.r.factors import Levels, as_factor

OPERATIONS: dict[str, Callable[..., Any]] = {"holds": kept.holds}


def _operation(function: Callable[..., Any]) -> Callable[..., Any]:
    OPERATIONS[function.__name__.lstrip("_")] = function
    return function


def _call(function: Callable[..., Any], *arguments: Any, settings: Any, **fixed: Any) -> Any:
    return function(*arguments, **inputs.keywords(function, settings), **fixed)


@_operation
def _version() -> str:
    return geome.__version__


@_operation
def _fetch(data: list[Any], settings: Any) -> dict[str, Any]:
    return to_parts(_call(geome.fetch, *inputs.sources(data), settings=settings))


@_operation
def _read(path: Any, settings: Any) -> dict[str, Any]:
    return to_parts(_call(geome.read, plain(path), settings=settings))


@_operation
def _simulate(settings: Any) -> dict[str, Any]:
    return to_parts(_call(geome.simulate, settings=settings))


@_operation
def _write(data: list[Any], path: Any) -> None:
    write_pooled(inputs.pooled(data), plain(path))


@_operation
def _describe(data: list[Any]) -> dict[str, Any]:
    found = geome.describe(inputs.described(data))
    return {field.name: getattr(found, field.name) for field in fields(found)} | {
        "text": repr(found)
    }


@_operation
def _label(data: list[Any], settings: Any) -> pd.Series:
    return _call(geome.label, inputs.described(data), settings=settings)


def _analyse(function: Callable[..., Any], request: dict[str, Any]) -> tuple[Any, Levels]:
    """Run evaluate, sweep or train."""
    settings = inputs.keywords(function, request["settings"])
    adata = inputs.pooled(request["data"])
    label, group = (inputs.by_sample(adata, request[role], role) for role in ("label", "group"))
    if group is not None:
        settings["group"] = group
    if request.get("method") is not None:
        methods = inputs.methods(request["method"])
        settings["method"] = methods[0] if len(methods) == 1 else methods
    label = as_factor(adata, label)
    return function(adata, label, **settings), Levels.of(label)


def _tables(result: Any, names: str) -> dict[str, Any]:
    tables = {name: getattr(result, name) for name in names.split()}
    return tables | {"metrics": result.metrics, "text": repr(result), "token": kept.keep(result)}


@_operation
def _evaluate(**request: Any) -> dict[str, Any]:
    result, levels = _analyse(geome.evaluate, request)
    predictions = levels.in_table(result.predictions, result.data.classes)
    tables = _tables(result, "comparison by_class by_study confusion genes")
    return {"predictions": predictions} | tables


@_operation
def _sweep(**request: Any) -> dict[str, Any]:
    return _tables(_analyse(geome.sweep, request)[0], "table summary best windows apart genes")


@_operation
def _save(token: Any, path: Any) -> None:
    kept.get(token).save(plain(path))


@_operation
def _figure(token: Any, name: Any, inches: Any, path: Any, settings: Any) -> Any:
    from geome.r import figures

    figure = figures.drawn(kept.get(token), plain(name), plain(inches), settings)
    return figures.pixels(figure) if path is None else figures.save(figure, plain(path))


@_operation
def _train(**request: Any) -> dict[str, Any]:
    return _described(*_analyse(geome.train, request))


@_operation
def _load(path: Any) -> dict[str, Any]:
    return _described(geome.load(plain(path)), Levels())


def _described(model: Any, levels: Levels) -> dict[str, Any]:
    """Give R the model's file to hold, since a Python object would not survive saveRDS."""
    with tempfile.TemporaryDirectory(prefix="geome-") as folder:
        content = model.save(Path(folder, "model")).read_bytes()
    return {
        "method": model.method.name,
        "classes": pd.Series(levels.factor(model.classes, model.classes)),
        "ids": model.ids,
        "n_genes": len(model.genes),
        "provenance": model.provenance,
        "text": repr(model),
        "file": content,
        "token": kept.keep(model),
    }


@_operation
def _restore(file: memoryview) -> str:
    with tempfile.TemporaryDirectory(prefix="geome-") as folder:
        Path(folder, "model").write_bytes(file)
        return kept.keep(geome.load(Path(folder, "model")))


@_operation
def _signature(token: Any) -> pd.DataFrame:
    return kept.get(token).signature.reset_index(names="gene")


@_operation
def _training(token: Any, genes: pd.Series) -> dict[str, Any]:
    model = kept.get(token)
    training, columns = model.training, model.genes.index.get_indexer(genes)
    values = training.values[:, columns]
    return {"values": values, "codes": training.codes, "batches": training.batches}


def _values(data: list[Any], ids: str | None) -> AnnData:
    """Give the data in log2 with these ids or, where `ids` is empty, as it is."""
    if ids != "":
        return inputs.pooled(data, ids)
    adata, *others = inputs.sources(data)
    if others or not isinstance(adata, AnnData):
        raise GeomeError("A fit to values as they are takes one object or matrix.")
    return adata


@_operation
def _fit(data: list[Any], label: Any, method: Any, settings: Any, ids: Any) -> dict[str, Any]:
    estimator = inputs.estimator(plain(method), settings)
    adata = _values(data, plain(ids))
    label = as_factor(adata, inputs.by_sample(adata, label, "label"))
    fit, labels = NamedClassifier.fit(estimator, adata, label)
    if "study" in adata.obs and adata.obs["study"].nunique() > 1:
        log.warning("This fit does not adjust for the studies that the data has. geome_train does.")
    levels = Levels.of(label)
    return {
        "method": plain(method),
        "classes": pd.Series(levels.factor(fit.classes, fit.classes)),
        "ids": "" if plain(ids) == "" else adata.uns["geome"]["ids"],
        "n_genes": adata.n_vars,
        "settings": estimator.get_params(),
        "tuned": getattr(estimator, "best_params_", None),
        "labels": pd.Series(levels.factor(labels, fit.classes), labels.index),
        "coefficients": fit.coefficients(),
        "training": to_parts(adata),
        "token": kept.keep(fit),
    }


@_operation
def _predict(token: Any, data: list[Any], classes: pd.Series, ids: Any) -> pd.DataFrame:
    fitted = kept.get(token)
    return Levels.of(classes).in_table(fitted.predict(_values(data, plain(ids))), fitted.classes)


@_operation
def _knnd(data: list[Any], noise: Any, standardize: Any) -> dict[str, Any]:
    adata = as_pooled(_values(data, None if plain(standardize) else ""))
    values = standardize_genes(np.asarray(adata.X)) if plain(standardize) else adata.X
    return {"distances": geome.knnd(values, plain(noise)), "samples": adata.obs_names}


@_operation
def _kernel(distances: np.ndarray, settings: Any) -> dict[str, Any]:
    return vars(_call(geome.me_kernel, distances, settings=settings))
