"""The external validation of a frozen model."""

from typing import Any

import numpy as np

from geome.errors import GeomeError
from geome.models.calls import Scored, call_table
from geome.models.model import Model
from geome.pool.labels import AnyLabels
from geome.report.external import ExternalReport
from geome.validation.dataset import grouped_data, note_unlabelled
from geome.validation.evaluate import OutOfFold, Plan
from geome.validation.external import EXTERNAL, ExternalTables
from geome.workflows.evaluating import Evaluation
from geome.workflows.run_setup import run_record


class ExternalEvaluation(ExternalTables, Evaluation):
    """The result of `Model.evaluate`."""

    _report_type = ExternalReport


def validate(
    model: Model,
    adata: Any,
    label: AnyLabels,
    *,
    mixed: bool,
    known: AnyLabels | None,
    force: bool,
    group: AnyLabels | None,
    positive: object,
) -> ExternalEvaluation:
    """Do the work of `Model.evaluate`."""
    new = model.fetch(adata)
    # The whole cohort is called before a label is read, so that none can change a call.
    scored = model._score(new, mixed=mixed, known=known, force=force)
    chances = scored.chances(model.temperature)

    codes, is_known = model._codes(new, label, "label"), np.zeros(new.n_obs, bool)
    if known is not None:
        is_known = model._codes(new, known, "known class") >= 0
    unlabelled, rows = new.obs_names[(codes < 0) & ~is_known], (codes >= 0) & ~is_known
    if not rows.any():
        raise GeomeError(
            "Every labelled sample is also given as known, so none is left to score. Give as "
            "known only a few samples, such as some of the controls."
        )
    note_unlabelled(unlabelled)
    codes = np.where(rows, codes, -1)
    data = grouped_data(
        new, np.asarray(new.X), codes, classes=model.classes, group=group, label=label
    )
    arguments = {"adata": adata, "label": label, "mixed": mixed, "known": known, "force": force}
    arguments |= {"group": group, "positive": positive}
    return ExternalEvaluation(
        data=data,
        plan=Plan([model.method], EXTERNAL, True, permutations=0, seed=0, force=bool(force)),
        out_of_fold=OutOfFold(
            fold_numbers=np.zeros(rows.sum(), np.intp),
            scored=[Scored._make(field[rows] for field in scored)],
            mixed_scores=[],
            chances=chances[rows],
            genes=[],
            stabilities=[],
            shuffled_accuracies=[],
        ),
        positive=data.positive_class(positive),
        run=run_record(data, "evaluate", arguments, owner="model"),
        model=model,
        calls=call_table(scored, chances, classes=model.classes, samples=new.obs_names),
        mixed=bool(mixed),
        known=new.obs_names[is_known],
        unlabelled=unlabelled,
    )
