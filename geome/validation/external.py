"""The tables of an external validation: one frozen model's calls, against a cohort's labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geome.io.h5ad import UNNAMED_STUDY
from geome.models.model import Model
from geome.validation.dataset import independent_units
from geome.validation.evaluation_tables import EvaluationTables
from geome.validation.intervals import Intervals

#: The scheme of a plan in which nothing is fitted.
EXTERNAL = "external"


@dataclass(frozen=True, repr=False, eq=False)
class ExternalTables(EvaluationTables):
    """An evaluation whose one method is frozen. Its classes are the model's, present or not."""

    model: Model
    #: What `Model.predict` gives, for the unlabelled and the known samples too.
    calls: pd.DataFrame
    mixed: bool
    #: The samples that are left out of the figures, for each of the two causes.
    known: pd.Index
    unlabelled: pd.Index

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """By scored sample: ``true``, ``study`` and the columns of `Model.predict`."""
        return super().predictions.drop(columns="fold")

    @cached_property
    def genes(self) -> pd.DataFrame:
        """The model's signature, with the share of the scored samples that measure each gene."""
        signature = self.model.signature
        values = self.data.training.values[:, self.data.genes.index.get_indexer(signature.index)]
        return signature.assign(share_measured=(~np.isnan(values)).mean(axis=0))

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The figures as plain values, as ``metrics.json`` holds them."""
        model, present = self.model, len(np.unique(self._codes))
        trained = list(dict.fromkeys(study for study, _ in model.batch_names))
        shared = [study for study in self.data.samples["study"].unique() if study in trained]
        external = {
            "mixed": self.mixed,
            "known": self.known.tolist(),
            "unlabelled": self.unlabelled.tolist(),
            "training_samples": sum(model.class_sizes),
            "training_studies": trained,
            "shared_studies": [study for study in shared if study != UNNAMED_STUDY],
            "both_unnamed": UNNAMED_STUDY in shared,
            "model": model.provenance,
        }
        # Whoever guesses among the cohort's classes does better than among all the model's.
        chance = 1 / (present if present > 1 else len(model.classes))
        return super().metrics | {"chance": chance, "external": external}

    @cached_property
    def _intervals(self) -> Intervals:
        return Intervals(self._codes, independent_units(self.data), cross_validated=False)
