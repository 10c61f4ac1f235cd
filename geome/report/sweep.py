"""The report on a sweep, which sets the corrected accuracy beside every maximum."""

from typing import Any

import numpy as np
import pandas as pd

from geome.report import statistics
from geome.report.base import (
    Accuracies,
    Answer,
    Card,
    CardMaker,
    Miscalls,
    Picture,
    Report,
    Ruler,
    Section,
    Table,
    text_table,
)
from geome.report.quality import Quality
from geome.report.statistics import NotApplicableError
from geome.report.text import (
    CORRECTION_PAPER,
    ME_PAPER,
    counted,
    kernel_name,
    percent,
    span,
    with_intervals,
)
from geome.validation.dataset import independent_units
from geome.validation.sweep_tables import corrected_accuracy

#: The good settings are those within this much of the best accuracy.
_GOOD_WITHIN = 0.05
#: The share of the good settings that must miss a sample for it to count as always miscalled.
_NEARLY_EVERY = 0.9
_SETTINGS = {"genes": "Genes", "noise": "Noise", "parameter": "Parameter", "C": "C"}
_ACCURACY_HEADS = ("Corrected", "95% interval", "Best (optimistic)")


class SweepReport(Report):
    """Built from the sweep's documented tables, and each setting's calls."""

    made_by = "sweep"

    def __init__(self, result: Any) -> None:
        super().__init__(result)
        self.metrics: dict[str, Any] = result.metrics
        self._outcome = result.outcome
        self.uses_me_kernel = "me" in result.table["kernel"].unique()

    def sections(self) -> dict[str, Section]:
        return {
            "Accuracy": [
                [self._by_genes, self._by_kernel],
                [self._best_settings],
                [self._studies_apart],
            ],
            "Errors": [[self._miscalled]],
            "Samples": self.samples_section(),
            "Quality": Quality(self.quality).section(),
            "Genes": [[self._genes, self.heat_map]],
        }

    def main_tables(self) -> list[CardMaker]:
        return [self._best_settings]

    # Numbers for the figures

    def accuracies(self) -> Accuracies:
        names = {
            "corrected_accuracy": "estimate",
            "corrected_low": "low",
            "corrected_high": "high",
            "optimistic_accuracy": "optimistic",
        }
        table = self.result.summary.rename(columns=names)
        named = table.assign(name=table.index.map(kernel_name))
        return Accuracies(named, "Corrected accuracy (○ optimistic best)", self.metrics["chance"])

    def miscalls(self) -> Miscalls:
        accuracy = self.result.table["accuracy"].to_numpy()
        called = self._outcome.pooled.called[accuracy >= accuracy.max() - _GOOD_WITHIN - 1e-9]
        samples = statistics.miscalled_samples(self.data, called, _NEARLY_EVERY)
        return Miscalls(samples, len(called), "good settings")

    # Words

    def text(self) -> str:
        result, metrics, summary = self.result, self.metrics, self.result.summary
        low, high = metrics["corrected_interval"]
        kernels = pd.DataFrame(
            {
                "best (optimistic)": summary["optimistic_accuracy"],
                "corrected": with_intervals(summary.filter(like="corrected").to_numpy()),
                **{
                    name: summary[name].map("{:g}".format, na_action="ignore") for name in _SETTINGS
                },
            }
        )
        windows = result.windows.assign(
            genes=lambda table: table["first_genes"].map(str) + "-" + table["last_genes"].map(str)
        ).pivot_table("optimistic_accuracy", "genes", "method", sort=False)
        parts = [
            f"{metrics['settings']:,} settings, leave-one-out, {self.data_in_words()}",
            f"Best accuracy {metrics['optimistic_accuracy']:.3f}: optimistic, because the same "
            "calls chose the setting\n"
            f"Corrected for that choice {metrics['corrected_accuracy']:.3f} (95% interval "
            f"{low:.3f} to {high:.3f}; the largest class alone gives {metrics['chance']:.3f})",
            text_table("Each kernel's best setting", kernels),
            text_table("Mean best accuracy over windows of gene counts (optimistic)", windows),
        ]
        if len(result.apart):
            names = {"optimistic_pooled": "pooled", "optimistic_apart": "each study apart"}
            means = result.apart.groupby("method", sort=False)[list(names)].mean()
            title = "Mean best accuracy over gene counts (optimistic)"
            parts.append(text_table(title, means.rename(columns=names)))
        parts.append(text_table("Top genes by mean rank", result.genes.head(10)))
        return "\n\n".join(parts + Quality(self.quality).caveats())

    def answer(self) -> Answer:
        metrics = self.metrics
        corrected, chance = metrics["corrected_accuracy"], metrics["chance"]
        low, high = metrics["corrected_interval"]
        settings = counted(metrics["settings"], "setting")
        verdict = (
            "The whole interval lies above that."
            if low > chance
            else "These data do not show that the classifier does better."
        )
        return Answer(
            subject=f"Sweep of {settings} · {self.data_in_words()}",
            headline=f"{percent(corrected)} corrected accuracy on held-out samples",
            ruler=Ruler(corrected, (low, high), chance, "largest class"),
            points={
                "How accurate?": f"The best of {settings} called "
                f"{percent(metrics['optimistic_accuracy'])} of left-out samples rightly. That is "
                "optimistic, because the same calls chose the setting. Corrected for that choice, "
                f"it is {percent(corrected)}.",
                "How sure?": f"The 95% interval of the corrected accuracy is {span(low, high)}.",
                "Against what?": "Always calling the largest class would score "
                f"{percent(chance)}. {verdict}",
            },
            caveats=[
                *Quality(self.quality).caveats(),
                "No study was held out, and differences between studies were not removed. For the "
                "accuracy to expect in another laboratory, run evaluate on two studies or more.",
            ],
        )

    def procedure(self) -> list[str]:
        counts = np.unique(self.result.table["genes"])
        genes = counted(counts[-1], "gene")
        if len(counts) > 1:
            genes = f"{counts[0]:,} to {genes}"
        return [
            f"Following the ME paper ({ME_PAPER}), samples and then genes were scaled to mean 0 "
            "and SD 1, with no adjustment for study, and genes were ranked by the t statistic "
            "without the left-out sample.",
            "Support vector machines were tested by leave-one-out cross-validation at "
            f"{counted(self.metrics['settings'], 'setting')}, with {genes} "
            f"({', '.join(self.accuracies().table['name'])}).",
            self.groups_in_words(),
            "Every maximum over settings is optimistic. The corrected accuracy and its 95% "
            "interval come from choosing the setting on resampled calls and scoring it on the rest "
            f"({CORRECTION_PAPER}), with that correction enlarged for the dependence between "
            "leave-one-out calls.",
        ]

    # Cards

    def _by_genes(self) -> Card:
        if self.result.best["genes"].nunique() == 1:
            raise NotApplicableError("There is one gene count.")
        alt = (
            "Line chart of each kernel's optimistic best accuracy against the number of genes. It "
            f"peaks at {percent(self.metrics['optimistic_accuracy'])}; corrected, that is "
            f"{percent(self.metrics['corrected_accuracy'])}."
        )
        return Card(
            "Accuracy against gene count",
            "Each point is the best of a kernel's settings at that gene count, as in the ME paper, "
            "and so is optimistic. The dashed line is the whole sweep's corrected accuracy.",
            [Picture("accuracy_by_genes", alt)],
        )

    def _by_kernel(self) -> Card:
        return Card(
            "Each kernel, corrected",
            "The corrected accuracy with its 95% interval, and a ring at the optimistic best. "
            "The dashed line is always calling the largest class.",
            [self.methods_picture()],
        )

    def _best_settings(self) -> Card:
        settings = _SETTINGS | ({"svd": "SVD"} if self.result.table["svd"].notna().any() else {})
        rows = [
            (
                row["name"],
                *_accuracy_cells(*row[["estimate", "low", "high", "optimistic"]]),
                *("" if pd.isna(row[name]) else f"{row[name]:g}" for name in settings),
            )
            for _, row in self.accuracies().table.iterrows()
        ]
        return Card(
            "Each kernel's best setting",
            "The parameter is G for the ME kernel, the degree for the polynomial, and the width "
            "for RBF, EKM and Saigo. Of settings that tie, the first is shown; table.csv has them "
            "all.",
            table=Table(["Kernel", *_ACCURACY_HEADS, *settings.values()], rows),
            wide=True,
        )

    def _studies_apart(self) -> Card:
        rows = []
        for study, swept in self._outcome.apart.items():
            correct = swept.called == swept.codes
            groups = independent_units(self.data)[(self.data.samples["study"] == study).to_numpy()]
            corrected = corrected_accuracy(correct, groups, swept.chance)
            best = correct.mean(axis=1).max()
            rows.append((study, f"{len(groups):,}", *_accuracy_cells(*corrected, best)))
        if not rows:
            raise NotApplicableError("No study was swept by itself.")
        return Card(
            "Each study by itself",
            "The same settings, trained and tested within one study. Pooled, the corrected "
            f"accuracy is {percent(self.metrics['corrected_accuracy'])}.",
            table=Table(["Study", "Samples", *_ACCURACY_HEADS], rows),
            wide=True,
        )

    def _miscalled(self) -> Card:
        samples, settings, _ = self.miscalls()
        heads = {"study": "Study", "true": "True class", "called": "Called most"}
        return self.miscalled_card(
            "Samples that are always miscalled",
            f"miscalled by at least {_NEARLY_EVERY:.0%} of the {counted(settings, 'setting')} "
            f"within {100 * _GOOD_WITHIN:.0f} points of the best",
            samples.loc[samples["always"], list(heads)].rename(columns=heads),
            order="",
        )

    def _genes(self) -> Card:
        return self.genes_card(
            "Genes by their t statistic's rank, averaged over the folds.",
            {"Mean rank": [f"{rank:,.1f}" for rank in self.top_genes()["mean_rank"]]},
        )


def _accuracy_cells(corrected: float, low: float, high: float, best: float) -> list[str]:
    return [percent(corrected), span(low, high), percent(best)]
