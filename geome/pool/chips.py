"""Companion chips, such as U133A and U133B, that each hold part of one tissue's genes."""

import re
from collections import Counter

import numpy as np
from anndata import AnnData

from geome.errors import GeomeError, name_some
from geome.io.batch import take_samples, with_columns
from geome.io.h5ad import text_column
from geome.pool.annotate import average_columns
from geome.pool.concat import ARRAYS, merge_var
from geome.pool.provenance import Note

# Only what names a chip is removed. Any other difference between titles may be the biology.
_CHIP_NAME = re.compile(
    r"(?:hg|mg|rg|moe|rae|hu|mu)?[-_ ]?(?:u?(?:133|95|74|430|230)|u34|11k|35k)[-_ ]?(?:sub)?[a-e]"
    r"(?:v2)?(?![a-z])|(?:chip|array)[-_ ]?[a-e](?![a-z])|\b[a-e][-_ ]chip|gpl\d+",
    re.IGNORECASE,
)
_LAST_LETTER = re.compile(r"(?<![a-z])[a-e]\W*$", re.IGNORECASE)

#: A sample: its batch's number and its row there.
Place = tuple[int, int]


def treat_companions(batches: list[AnnData], join: bool | str, note: Note) -> list[AnnData]:
    """Join the arrays of each tissue into one sample, or else only mark them in ``arrays``."""
    studies: dict[str, list[AnnData]] = {}
    for batch in batches:
        studies.setdefault(batch.uns["study"], []).append(batch)
    treated = []
    for study, members in studies.items():
        several = len({batch.uns["platform"] for batch in members}) > 1
        tissues = _tissues(members, join) if several else []
        if join and several and not tissues:
            note(f"{study}: no arrays pair up, so none is joined. Name a column to join by.")
        if tissues and not join:
            note(
                f"By their titles, {len(tissues)} tissues of {study} are on several chips: see "
                f"the column {ARRAYS!r}. To make each one sample, join the chips (--join-chips)."
            )
        treated += _join(members, tissues, note) if join else _mark(members, tissues)
    return treated


def _tissues(batches: list[AnnData], join: bool | str) -> list[list[Place]]:
    """Group the arrays that have the same key and different platforms."""
    found: dict[str, list[Place]] = {}
    for number in sorted(range(len(batches)), key=lambda n: _natural(batches[n].uns["platform"])):
        for row, key in enumerate(_keys(batches[number], join)):
            if key:
                found.setdefault(key, []).append((number, row))
    tissues, unclear = [], []
    for key, places in found.items():
        platforms = Counter(batches[number].uns["platform"] for number, _ in places)
        if len(platforms) > 1 and len(platforms) < len(places):
            unclear.append(key)
        elif len(platforms) > 1:
            tissues.append(places)
    if unclear and join:
        raise GeomeError(
            f"Cannot join the chips of {batches[0].uns['study']}: several arrays of one platform "
            f"are called {name_some(unclear, 3)}. Join by a column that names each tissue once."
        )
    return tissues


def _natural(platform: str) -> tuple[int, str]:
    return len(platform), platform


def _keys(batch: AnnData, join: bool | str) -> list[str]:
    obs = batch.obs
    if isinstance(join, str):
        if join not in obs:
            raise GeomeError(
                f"{batch.uns['study']} has no column {join!r} to join chips by. "
                f"Its columns are {name_some(obs.columns, 20)}."
            )
        return text_column(obs, join, "").tolist()
    written = zip(text_column(obs, "title", ""), obs.index, strict=True)
    titles = [title or name for title, name in written]
    keys = _without_chip(titles)
    return [" ".join(re.findall(r"[^\W_]+|[+-](?!\w)", key.lower())).strip(" -") for key in keys]


def _without_chip(titles: list[str]) -> list[str]:
    """Remove the chip's name from one platform's titles. A patient may be called 95A, too."""
    in_all = set.intersection(*(set(_CHIP_NAME.findall(title)) for title in titles))

    def blank(found: re.Match[str]) -> str:
        return " " if found[0] in in_all or not in_all else found[0]

    if any(map(_CHIP_NAME.search, titles)):
        return [_CHIP_NAME.sub(blank, title) for title in titles]
    endings = {found[0][0] if (found := _LAST_LETTER.search(title)) else "" for title in titles}
    return [_LAST_LETTER.sub("", title) for title in titles] if len(endings) == 1 else titles


def _names(batches: list[AnnData], places: list[Place]) -> str:
    return "+".join(batches[number].obs_names[row] for number, row in places)


def _mark(batches: list[AnnData], tissues: list[list[Place]]) -> list[AnnData]:
    arrays = {place: _names(batches, places) for places in tissues for place in places}
    for number, batch in enumerate(batches if tissues else []):
        names = enumerate(batch.obs_names)
        batch.obs = batch.obs.assign(**{ARRAYS: [arrays.get((number, r), own) for r, own in names]})
    return batches


def _join(batches: list[AnnData], tissues: list[list[Place]], note: Note) -> list[AnnData]:
    by_chips: dict[tuple[int, ...], list[list[Place]]] = {}
    for places in tissues:
        by_chips.setdefault(tuple(number for number, _ in places), []).append(places)
    joined = []
    for numbers, alike in by_chips.items():
        rows = np.array(alike)[:, :, 1].T
        chips = [
            take_samples(batches[number], some) for number, some in zip(numbers, rows, strict=True)
        ]
        joined.append(_side_by_side(chips, [_names(batches, places) for places in alike]))
    used = {place for places in tissues for place in places}
    for number, batch in enumerate(batches):
        alone = [row for row in range(batch.n_obs) if (number, row) not in used]
        if alone:
            joined.append(
                batch if len(alone) == batch.n_obs else take_samples(batch, np.array(alone))
            )
        if alone and tissues:
            names = name_some(batch.obs_names[alone])
            note(f"{batch.uns['study']}: found no companion chip for {names}.")
    return joined


def _side_by_side(chips: list[AnnData], arrays: list[str]) -> AnnData:
    """Make one sample of each row of the chips. A gene on several chips gets their mean."""
    var = merge_var(chips, in_order=True)
    codes = np.concatenate([var.index.get_indexer(chip.var_names) for chip in chips])
    values = average_columns(np.hstack([chip.X for chip in chips]), codes, len(var))
    obs = chips[0].obs
    for chip in chips[1:]:
        obs = obs.join(chip.obs.loc[:, ~chip.obs.columns.isin(obs.columns)].set_axis(obs.index))
    joined = with_columns(chips[0], values, var)
    joined.obs = obs.assign(**{ARRAYS: arrays})
    joined.uns["platform"] = "+".join(chip.uns["platform"] for chip in chips)
    return joined
