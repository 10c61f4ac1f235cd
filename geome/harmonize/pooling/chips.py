"""Companion chips, such as U133A and U133B, that each hold part of one tissue's genes."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from geome.errors import GeomeError, name_some
from geome.harmonize.parts import Note
from geome.harmonize.pooling.blocks import Block, average_columns, merge_var
from geome.io.h5ad import text_column

#: The column that lists all the arrays of a sample's tissue, as "GSM1+GSM2".
ARRAYS = "arrays"

# Only what names a chip is removed. Any other difference between titles may be the biology.
_CHIP_NAME = re.compile(
    r"(?:hg|mg|rg|moe|rae|hu|mu)?[-_ ]?(?:u?(?:133|95|74|430|230)|u34|11k|35k)[-_ ]?(?:sub)?[a-e]"
    r"(?:v2)?(?![a-z])|(?:chip|array)[-_ ]?[a-e](?![a-z])|\b[a-e][-_ ]chip|gpl\d+",
    re.IGNORECASE,
)
_LAST_LETTER = re.compile(r"(?<![a-z])[a-e]\W*$", re.IGNORECASE)

#: A sample: its block's number and its row there.
Place = tuple[int, int]


def treat_companions(blocks: list[Block], join: bool | str, note: Note) -> list[Block]:
    """Join the arrays of each tissue into one sample, or else only mark them in ``arrays``."""
    studies: dict[str, list[Block]] = {}
    for block in blocks:
        studies.setdefault(block.study, []).append(block)
    treated = []
    for study, members in studies.items():
        several = len({block.platform for block in members}) > 1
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


def _tissues(blocks: list[Block], join: bool | str) -> list[list[Place]]:
    """Group the arrays that have the same key and different platforms."""
    found: dict[str, list[Place]] = {}
    for number in sorted(range(len(blocks)), key=lambda n: _natural(blocks[n].platform)):
        for row, key in enumerate(_keys(blocks[number], join)):
            if key:
                found.setdefault(key, []).append((number, row))
    tissues, unclear = [], []
    for key, places in found.items():
        platforms = Counter(blocks[number].platform for number, _ in places)
        if len(platforms) > 1 and len(platforms) < len(places):
            unclear.append(key)
        elif len(platforms) > 1:
            tissues.append(places)
    if unclear and join:
        raise GeomeError(
            f"Cannot join the chips of {blocks[0].study}: several arrays of one platform are "
            f"called {name_some(unclear, 3)}. Join by a column that names each tissue once."
        )
    return tissues


def _natural(platform: str) -> tuple[int, str]:
    return len(platform), platform


def _keys(block: Block, join: bool | str) -> list[str]:
    obs = block.obs
    if isinstance(join, str):
        if join not in obs:
            raise GeomeError(
                f"{block.study} has no column {join!r} to join chips by. "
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


def _names(blocks: list[Block], places: list[Place]) -> str:
    return "+".join(blocks[number].obs.index[row] for number, row in places)


def _mark(blocks: list[Block], tissues: list[list[Place]]) -> list[Block]:
    if not tissues:
        return blocks
    arrays = {place: _names(blocks, places) for places in tissues for place in places}
    return [
        replace(
            block,
            obs=block.obs.assign(
                **{ARRAYS: [arrays.get((n, row), name) for row, name in enumerate(block.obs.index)]}
            ),
        )
        for n, block in enumerate(blocks)
    ]


def _join(blocks: list[Block], tissues: list[list[Place]], note: Note) -> list[Block]:
    by_chips: dict[tuple[int, ...], list[list[Place]]] = {}
    for places in tissues:
        by_chips.setdefault(tuple(number for number, _ in places), []).append(places)
    joined = []
    for numbers, alike in by_chips.items():
        rows = np.array(alike)[:, :, 1].T
        chips = [blocks[number].take(some) for number, some in zip(numbers, rows, strict=True)]
        joined.append(_side_by_side(chips, [_names(blocks, places) for places in alike]))
    used = {place for places in tissues for place in places}
    for number, block in enumerate(blocks):
        alone = [row for row in range(len(block.obs)) if (number, row) not in used]
        if alone:
            joined.append(block if len(alone) == len(block.obs) else block.take(np.array(alone)))
        if alone and tissues:
            names = name_some(block.obs.index[alone])
            note(f"{block.study}: found no companion chip for {names}.")
    return joined


def _side_by_side(chips: list[Block], arrays: list[str]) -> Block:
    """Make one sample of each row of the chips. A gene on several chips gets their mean."""
    var = merge_var(chips, in_order=True)
    codes = np.concatenate([var.index.get_indexer(chip.var.index) for chip in chips])
    values = average_columns(np.hstack([chip.values for chip in chips]), codes, len(var))
    obs = chips[0].obs
    for chip in chips[1:]:
        obs = obs.join(chip.obs.loc[:, ~chip.obs.columns.isin(obs.columns)].set_axis(obs.index))
    obs = obs.assign(platform="+".join(chip.platform for chip in chips), **{ARRAYS: arrays})
    return replace(chips[0], values=values, obs=obs, var=var)
