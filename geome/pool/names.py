"""The names of studies, platforms and samples: the user's, or else ones that do not clash.

Each function renames the batches that it is given.
"""

import re
from collections import Counter

import pandas as pd
from anndata import AnnData

from geome.errors import name_some
from geome.pool.options import Option
from geome.pool.provenance import Note


def name_studies(batches: list[AnnData], chosen: Option, note: Note) -> None:
    """Apply the user's study names, and keep apart the files that only happen to share a name."""
    # Each study's name, with the sources and checksums of the files that may share it.
    owners: dict[str, set[str]] = {}
    for batch in (batch for batch in batches if batch.uns["study_stated"]):
        files = batch.uns["earlier"].get("sources", {})
        owners.setdefault(batch.uns["study"], set()).update(files.get("sha256", ()))
    for batch in batches:
        if study := chosen.of(batch):
            batch.uns["study"] = study
        elif not (batch.uns["study_stated"] or re.fullmatch(r"GSE\d+", batch.uns["study"])):
            batch.uns["study"] = _free_name(batch, owners, note)


def _free_name(batch: AnnData, owners: dict[str, set[str]], note: Note) -> str:
    source, name, number = batch.uns["source"], batch.uns["study"], 1
    while owners.setdefault(name, {source}).isdisjoint({source, batch.uns["origins"][0].sha256}):
        number += 1
        name = f"{batch.uns['study']}-{number}"
    if number > 1:
        note(f"{source} is the study {name}, since its own name is taken.")
    return name


def name_platforms(batches: list[AnnData]) -> None:
    """Make files of one study that list different rows into different batches.

    Files with the same rows stay one batch: they may well hold one class each.
    """
    studies: dict[str, list[AnnData]] = {}
    for batch in batches:
        if not (batch.uns["platform"] or batch.uns["earlier"]):
            studies.setdefault(batch.uns["study"], []).append(batch)
    for files in (files for files in studies.values() if len(files) > 1):
        rows = [frozenset(batch.var_names) for batch in files]
        names: dict[frozenset[str], str] = {}
        for batch, own in zip(files, rows, strict=True):
            name = batch.uns["first_study"]
            names.setdefault(own, batch.uns["source"] if name in names.values() else name)
        if len(names) > 1:
            for batch, own in zip(files, rows, strict=True):
                batch.uns["platform"] = names[own]


def name_samples(batches: list[AnnData], note: Note) -> None:
    """Put the study before each sample name that several samples have."""
    counts = Counter(name for batch in batches for name in batch.obs_names)
    taken, renamed = set(counts), []

    def own_name(study: str, name: str) -> str:
        if counts[name] == 1:
            return name
        new, number = f"{study}:{name}", 1
        while new in taken:
            number += 1
            new = f"{study}:{name}:{number}"
        taken.add(new)
        renamed.append(new)
        return new

    for batch in batches:
        names = [own_name(batch.uns["study"], name) for name in batch.obs_names]
        batch.obs_names = pd.Index(names, dtype=object)
    if renamed:
        shared = name_some((name for name, count in counts.items() if count > 1), 3)
        note(
            f"Different samples share the names {shared}. They are now {name_some(renamed, 3)}; "
            "use these names in a label sheet."
        )
