"""The words that stand for "nothing here". They differ by what the cell should hold."""

import re

#: In any cell. Not "null", which is a genotype, nor "none", which is a treatment.
NO_ENTRY = frozenset({"", "NA", "N/A", "n/a"})

_NO_NUMBER = [*NO_ENTRY, "N.A.", "NaN", "Null", "None", "#N/A", "<NA>", ".", "-", "--", "---"]
_NO_NUMBER += ["Undetermined"]  # A qPCR well that never crossed its threshold.
#: In place of a measurement, in each letter case that programs write.
NO_NUMBER = frozenset(form for word in _NO_NUMBER for form in (word, word.lower(), word.upper()))
#: What a spreadsheet leaves where a formula failed.
FORMULA_ERRORS = frozenset({"#NUM!", "#DIV/0!", "#VALUE!"})

#: In place of a gene id, in lower case.
NO_ID = frozenset(
    {word.lower() for word in NO_NUMBER}
    | {"?", "0", "empty", "blank", "unknown", "control", "data not found"}
    | {"multiple clusters", "in multiple clusters"}
)

#: In place of a class, in lower case and without a last full stop.
NO_CLASS = re.compile(
    r"|n[/.]?a|#n/a|<na>|nan|null|\?+|-+|unknown|missing|not (available|applicable)"
)
