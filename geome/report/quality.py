"""What is said of the samples' quality: in every report, and on the page of `geome.describe`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from geome.errors import name_some
from geome.pool.quality import OUTLYING
from geome.report.base import Answer, Card, Picture, Record, Section, Table
from geome.report.statistics import NotApplicableError
from geome.report.text import counted, percent, sentences

_MOST_ROWS = 40


@dataclass(frozen=True)
class Quality:
    """The cards and words for a table from `geome.pool.quality.sample_quality`."""

    table: pd.DataFrame

    @property
    def suspects(self) -> pd.DataFrame:
        """The samples with a problem."""
        return self.table[self.table["problem"] != ""]

    def correlations(self) -> pd.DataFrame:
        """Give the samples that could be compared with their batch."""
        compared = self.table[self.table["correlation"].notna()]
        if compared.empty:
            raise NotApplicableError("Comparing arrays needs a batch of 3 samples and 50 genes.")
        return compared

    def sexes(self) -> pd.DataFrame:
        """Give the samples of the batches whose sex could be read."""
        read = self.table[self.table["y_genes"].notna()]
        if read.empty:
            raise NotApplicableError("No study's genes of the Y chromosome show two sexes.")
        return read

    def caveats(self) -> list[str]:
        """Name the samples with a problem, if there are any."""
        named = [f"{sample} ({problem})" for sample, problem in self.suspects["problem"].items()]
        if not named:
            return []
        return [f"Check {counted(len(named), 'sample')}: {name_some(named)}. None was dropped."]

    def section(self) -> Section:
        """Give the cards."""
        return [[self._suspects], [self._arrays, self._sex]]

    def _suspects(self) -> Card:
        suspects = self.suspects
        if suspects.empty:
            raise NotApplicableError("No sample has a problem.")
        rows = [
            (sample, row.study, row.problem, "" if pd.isna(r := row.correlation) else f"{r:z.2f}")
            for sample, row in suspects.head(_MOST_ROWS).iterrows()
        ]
        caption = sentences(
            _first_of(len(suspects)),
            "These were found without labels, and none was dropped. An outlier may be a failed "
            "array, another tissue or a rare but true case. A wrong sex suggests swapped samples, "
            "and both sexes a mixture.",
        )
        table = Table(["Sample", "Study", "Problem", "Correlation"], rows, text_columns=3)
        return Card("Samples to check", caption, table=table, wide=True)

    def _arrays(self) -> Card:
        compared = self.correlations()
        odd = compared.index[compared["array"] != ""]
        verdict = f"Far from the rest: {name_some(odd)}." if len(odd) else "No array stands out."
        return Card(
            "Is each array like its study?",
            f"Each point is a sample. Left of the bar, it is over {OUTLYING} times as far from "
            f"its neighbours as most of its study are. A scrambled array lies near 0. {verdict}",
            [Picture("outliers", f"Dot plot of correlations within each study. {verdict}")],
        )

    def _sex(self) -> Card:
        read = self.sexes()
        caption = sentences(
            "Women express XIST, and men the genes of the Y chromosome. Each study is put on a "
            "scale from the sex that lacks a gene to the sex that has it. Tumours can lose either.",
            f"Sex could be read in {name_some(read['study'].unique())}.",
            "" if (read["stated_sex"] != "").any() else "No sex is stated there to compare with.",
        )
        alt = f"Scatter plot of XIST against the Y chromosome's genes in {len(read):,} samples."
        return Card("Does expression agree with the stated sex?", caption, [Picture("sex", alt)])


class DescriptionPage:
    """The page of a `geome.describe` result."""

    def __init__(self, result: Any) -> None:
        self.result, self.simulated = result, result.simulated
        self.quality: pd.DataFrame = result.quality

    def answer(self) -> Answer:
        """Say how many samples to check, and what could be checked."""
        table, suspects = self.quality, len(Quality(self.quality).suspects)
        studies = counted(table["study"].nunique(), "study", "studies")
        compared = table["correlation"].notna() | (table["array"] != "")
        sexed = (table["stated_sex"] != "") & (table["expressed_sex"] != "")
        pairs = len(self.result.duplicates)
        return Answer(
            subject=f"{counted(len(table), 'sample')} from {studies}",
            headline=f"{counted(suspects, 'sample')} to check"
            if suspects
            else "No sample stands out",
            ruler=None,
            points={
                "Bad arrays?": f"{(table['array'] != '').sum():,} of the {compared.sum():,} that "
                "could be compared with their study.",
                "Wrong sex?": f"{table['problem'].str.contains('stated').sum():,} of the "
                f"{sexed.sum():,} whose stated sex could be checked."
                if sexed.any()
                else "No stated sex could be checked.",
                "Repeated arrays?": f"{counted(pairs, 'pair looks', 'pairs look')} like one array.",
            },
            caveats=Quality(table).caveats(),
        )

    def sections(self) -> dict[str, Section]:
        """Give the page's cards under their headings."""
        return {
            "Quality": [*Quality(self.quality).section(), [self._duplicates]],
            "Studies": [[self._studies]],
        }

    def record(self) -> Record:
        """Say how the samples were checked."""
        paragraph = (
            "Each sample was correlated with the others of its study and platform, on up to 2,000 "
            "genes. Sex was read from XIST and the genes of the Y chromosome, where these parted "
            "a study in two. No label was used."
        )
        return Record(paragraph, references=[], command="", versions="", checksums=[])

    def _duplicates(self) -> Card:
        pairs = self.result.duplicates
        if pairs.empty:
            raise NotApplicableError("No array is repeated.")
        rows = [(*names, f"{r:.3f}") for _, *names, r in pairs.head(_MOST_ROWS).itertuples()]
        table = Table(["Sample", "Study", "Copy", "Study", "Correlation"], rows, text_columns=4)
        caption = sentences(_first_of(len(pairs)), "Validation keeps each pair in one fold.")
        return Card("Pairs that look like the same array", caption, table=table, wide=True)

    def _studies(self) -> Card:
        rows = [
            (row.study, row.platform, f"{row.samples:,}", f"{row.genes:,}", percent(row.missing))
            for row in self.result.studies.itertuples()
        ]
        table = Table(["Study", "Platform", "Samples", "Genes", "Missing"], rows, text_columns=2)
        caption = (
            f"Of {self.result.genes:,} genes, {self.result.shared_genes:,} are measured everywhere."
        )
        return Card("Samples and genes", caption, table=table, wide=True)


def _first_of(rows: int) -> str:
    return f"These are the first {_MOST_ROWS} of {rows:,}." if rows > _MOST_ROWS else ""
