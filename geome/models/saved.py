"""A trained model, and its file: a zip of NumPy arrays and JSON, with no pickle."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from geome.errors import GeomeError, name_some
from geome.files import PathLike, local_path, whole_file
from geome.io.h5ad import as_pooled
from geome.models.calibration import probabilities
from geome.models.call_table import call_table
from geome.models.new_samples import (
    continues_batch,
    in_columns,
    matched_genes,
    note_training_samples,
)
from geome.models.training_set import FittedMethod, Method, TrainingSet, batch_numbers
from geome.pool.scale import log2_values

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """The result of `train`.

    It keeps its training values, so that it can choose its genes anew for each platform.
    """

    method: Method
    training: TrainingSet
    classes: pd.Index
    #: Indexed by the training genes' ids, with ``symbol`` where known.
    genes: pd.DataFrame
    #: The factor that turns scores into probabilities.
    sharpness: float
    #: Each training batch's study and platform, by batch number.
    batch_names: list[list[str]]
    #: The sources, checksums, versions and call that made the model.
    provenance: dict[str, Any]

    def __repr__(self) -> str:
        sizes = zip(self.classes, np.bincount(self.training.codes), strict=True)
        studies = dict.fromkeys(study for study, _ in self.batch_names)
        return (
            f"geome model ({self.method.name}) on {len(self.genes):,} genes\n"
            f"  classes: {', '.join(f'{name} ({size})' for name, size in sizes)}\n"
            f"  studies: {name_some(studies, 10)}"
        )

    @property
    def ids(self) -> str:
        """The kind of gene id that new data must be fetched with."""
        return self.provenance.get("ids") or "native"

    @cached_property
    def signature(self) -> pd.DataFrame:
        """The genes used when all are measured, best first."""
        known = self.training.take(np.flatnonzero(self.training.batches == 0)[:1])
        return self.genes.iloc[self._fitted.score(known.values, known.batches).genes]

    def predict(self, adata: AnnData | PathLike) -> pd.DataFrame:
        """Call new samples. Each new study and platform is adjusted by itself, without labels.

        Returns
        -------
        pandas.DataFrame
            By sample: ``predicted`` (missing where too few genes were measured), its
            ``probability``, ``share_measured``, and each class's probability and score.
        """
        new = as_pooled(adata)
        values = self._in_training_columns(new)
        note_training_samples(values, self.training.values)
        scored = self._fitted.score(values, self._batches(new, values))
        return call_table(
            scored.scores,
            probabilities(scored.scores, self.sharpness),
            scored.share_measured,
            classes=self.classes,
            samples=new.obs_names,
        )

    def save(self, path: PathLike) -> Path:
        """Write the model, whole or not at all. The file discloses the training values."""
        if not self.method.is_named:
            raise GeomeError(
                f"Cannot save {path}: a model file holds no code, so it cannot hold your own "
                f"{self.method.name}. Train with a named method."
            )
        header = {
            "format_version": FORMAT_VERSION,
            "method": self.method.name,
            "tune": self.method.tune,
            "classes": self.classes.tolist(),
            "genes": self.genes.index.tolist(),
            "symbols": self.genes["symbol"].tolist() if "symbol" in self.genes else None,
            "sharpness": self.sharpness,
            "batch_names": self.batch_names,
            "provenance": self.provenance,
        }
        with whole_file(path) as draft, draft.open("wb") as file:
            np.savez(
                file,
                allow_pickle=False,
                header=np.frombuffer(json.dumps(header).encode(), np.uint8),
                values=self.training.values,
                codes=self.training.codes,
                batches=self.training.batches,
            )
        return local_path(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model file. No code in it can run."""
        try:
            with local_path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                header = json.loads(stored["header"].tobytes())
                if header["format_version"] > FORMAT_VERSION:
                    raise GeomeError(f"{path} was written by a newer geome. Upgrade geome.")
                return cls._from_parts(header, stored)
        except GeomeError:
            raise
        except OSError as error:
            raise GeomeError(f"Cannot read {path}: {error.strerror or error}.") from error
        except _DAMAGE as error:
            raise GeomeError(
                f"Cannot read {path}: it is not a whole geome model. Make one with train."
            ) from error

    @classmethod
    def _from_parts(cls, header: dict[str, Any], stored: Any) -> Self:
        classes = pd.Index(header["classes"])
        codes, batches = (stored[name].astype(np.intp) for name in ("codes", "batches"))
        training = TrainingSet(stored["values"], codes, batches, len(classes))
        genes = pd.DataFrame(index=pd.Index(header["genes"], name="gene"))
        if header["symbols"] is not None:
            genes["symbol"] = header["symbols"]
        if training.values.shape != (len(codes), len(genes)):
            raise ValueError("the arrays do not match the header")
        method = Method(header["method"], header["tune"])
        rest = (header[name] for name in ("sharpness", "batch_names", "provenance"))
        return cls(method, training, classes, genes, *rest)

    @cached_property
    def _fitted(self) -> FittedMethod:
        return FittedMethod(self.method, self.training)

    def _in_training_columns(self, new: AnnData) -> NDArray[np.float64]:
        stated = new.uns.get("geome", {})
        organisms = {self.provenance.get("organism"), stated.get("organism")} - {None, ""}
        if len(organisms) > 1:
            raise GeomeError(
                f"The model is for {self.provenance['organism']}, and the new samples are "
                f"{stated['organism']}. If only the letter case of their gene symbols says so, "
                "name the organism."
            )
        pairs = matched_genes(self.genes, new)
        if not pairs.size:
            raise GeomeError(
                f"The new samples have none of the model's genes: it knows "
                f"{name_some(self.genes.index, 3)}, and they have {name_some(new.var_names, 3)}. "
                + (
                    "Fetch both sets with the same kind of ids, such as symbol, and train again."
                    if self.ids == "native"
                    else f'Fetch them with ids "{self.ids}".'
                )
            )
        return in_columns(log2_values(new), pairs, len(self.genes))

    def _batches(self, new: AnnData, values: NDArray[np.float64]) -> NDArray[np.intp]:
        """Reuse a training batch's number only for samples with its names and its profile."""
        numbers = batch_numbers(new.obs) + len(self.batch_names)
        for number, (study, platform) in enumerate(self.batch_names):
            rows = ((new.obs["study"] == study) & (new.obs["platform"] == platform)).to_numpy()
            own = self.training.batches == number
            if rows.any() and continues_batch(values[rows], self.training.values[own]):
                numbers[rows] = number
        return numbers


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    TypeError,
    ValueError,
    RuntimeError,
)
