"""The ME paper's protocol: leave-one-out calls at every setting of a grid."""

import hashlib
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geome.methods.gene_statistics import rank_genes, standardize_genes, standardize_samples
from geome.methods.svm import fold_decisions
from geome.validation.cluster import Cluster
from geome.validation.dataset import LabelledData
from geome.validation.folds import Fold, make_folds, refuse_untrainable, trainable
from geome.validation.journal import Outcome
from geome.validation.sweep_grid import Block, Grid


@dataclass(frozen=True)
class Swept:
    """One set of samples under every setting."""

    codes: NDArray[np.intp]
    #: Settings x samples: the class called when the sample was left out.
    called: NDArray[np.int8]
    #: Settings x samples, above 0 for the second class; None with more than two classes.
    decisions: NDArray[np.float32] | None

    @property
    def chance(self) -> float:
        """The accuracy of always calling the largest class."""
        return float(np.bincount(self.codes).max() / len(self.codes))


@dataclass(frozen=True)
class SweepOutcome:
    """What a sweep computed."""

    settings: pd.DataFrame
    pooled: Swept
    #: By study, each swept without the others.
    apart: dict[str, Swept]
    #: Each gene's rank in the pooled data, averaged over the folds.
    mean_ranks: NDArray[np.float64]


@dataclass(frozen=True)
class _Parts:
    """The pooled samples, then each study apart: scaled values and classes from 0."""

    scaled: list[NDArray[np.float64]]
    codes: list[NDArray[np.intp]]

    @property
    def values(self) -> NDArray[np.float64]:
        return self.scaled[0]


@dataclass(frozen=True)
class _Task:
    part: int
    fold: Fold
    #: None asks for the fold's gene ranks.
    block: Block | None


def run_sweep(data: LabelledData, grid: Grid, cluster: Cluster, *, apart: bool) -> SweepOutcome:
    """Leave out each sample, with its group, under every setting."""
    studies = _separable_studies(data) if apart else {}
    parts = [data, *studies.values()]
    folds = [make_folds(part, "loo") for part in parts]
    refuse_untrainable(data, folds[0], "loo")
    blocks = grid.blocks(len(data.samples))
    tasks = [_Task(i, fold, b) for i in range(len(parts)) for fold in folds[i] for b in blocks]
    tasks += [_Task(0, fold, None) for fold in folds[0]]
    shared = _Parts(
        [standardize_genes(standardize_samples(part.training.values)) for part in parts],
        [np.unique(part.training.codes, return_inverse=True)[1] for part in parts],
    )
    identity = hashlib.sha256(data.checksum.encode() + pickle.dumps(tasks)).digest()
    outcomes = iter(
        cluster.run(_run_task, shared, tasks, description="Sweeping", identity=identity)
    )
    swept = [
        _gathered(codes, its_folds, [[next(outcomes) for _ in blocks] for _ in its_folds])
        for codes, its_folds in zip(shared.codes, folds, strict=True)
    ]
    return SweepOutcome(
        settings=pd.concat([block.settings() for block in blocks], ignore_index=True),
        pooled=swept[0],
        apart=dict(zip(studies, swept[1:], strict=True)),
        mean_ranks=np.mean([outcome["ranks"] for outcome in outcomes], axis=0),
    )


def _separable_studies(data: LabelledData) -> dict[str, LabelledData]:
    """Find the studies that have two classes to learn in every fold of their own."""
    if data.studies.max() == 0:
        return {}
    separable = {}
    for number, name in enumerate(data.samples["study"].unique()):
        study = data.take(np.flatnonzero(data.studies == number))
        folds = make_folds(study, "loo")
        if len(trainable(study, folds)) == len(folds):
            separable[name] = study
    return separable


def _run_task(parts: _Parts, task: _Task) -> Outcome:
    values, codes, fold = parts.scaled[task.part], parts.codes[task.part], task.fold
    # Only training samples get a class. One whose samples are all held out is never called.
    known = np.full(len(codes), -1)
    learned, known[fold.train] = np.unique(codes[fold.train], return_inverse=True)
    if task.block is None:
        return {"ranks": np.argsort(rank_genes(values, known)).astype(np.int32) + 1}
    scores = fold_decisions(
        values,
        known,
        fold.test,
        kernel=task.block.kernel,
        genes=task.block.genes,
        noises=task.block.noises,
        parameters=task.block.parameters,
        costs=task.block.costs,
        svd=task.block.svd,
    )
    scores = scores.reshape(-1, *scores.shape[-2:])
    best = scores.argmax(axis=2) if len(learned) > 2 else (scores[:, :, 0] > 0).astype(int)
    outcome = {"called": learned[best].astype(np.int8)}
    if codes.max() == 1:
        outcome["decisions"] = scores[:, :, 0].astype(np.float32)
    return outcome


def _gathered(codes: NDArray[np.intp], folds: list[Fold], outcomes: list[list[Outcome]]) -> Swept:
    order = np.argsort(np.concatenate([fold.test for fold in folds]))

    def joined(name: str) -> np.ndarray:
        return np.block([[block[name].T for block in fold] for fold in outcomes])[order].T

    return Swept(codes, joined("called"), joined("decisions") if codes.max() == 1 else None)
