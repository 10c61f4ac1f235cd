"""Series matrices: a series' attributes, then its samples', then one table."""

import re

from anndata import AnnData

from geome.errors import Damaged, GeomeError, incomplete
from geome.files import decode_text
from geome.io.batch import Origin, check_batch_size
from geome.io.geo_samples import (
    Entity,
    attribute_name,
    geo_batches,
    other_assay,
    stated_rows,
    unusable_batch,
)
from geome.io.geo_text import Cursor, TextTable, split_header, unquote

_TABLE_BEGIN = re.compile(rb'"?!series_matrix_table_begin', re.I)


def read_matrix(cursor: Cursor, origin: Origin, default_study: str) -> list[AnnData]:
    """Read a matrix. Of one with no expression arrays, only the head is read."""
    series, samples = read_head(cursor)
    study = series.first("geo_accession") or default_study
    groups: dict[tuple[str, str], list[int]] = {}
    for row, sample in enumerate(samples):
        platform = sample.first("platform_id") or series.first("platform_id")
        groups.setdefault((platform, other_assay(sample, series)), []).append(row)
    if not all(assay for _, assay in groups):
        check_batch_size(len(samples), stated_rows(samples), cursor.name)
        probes, values = _table(cursor, samples).numbers(0, range(1, len(samples) + 1), pad=False)
        check_batch_size(len(samples), len(probes), cursor.name)
    batches = []
    for (platform, assay), rows in groups.items():
        some = [samples[row] for row in rows]
        if assay:
            batches.append(unusable_batch(some, assay, study, platform, series, origin))
        else:
            own = values if len(groups) == 1 else values[rows]
            batches += geo_batches(
                some, probes, own, study=study, platform=platform, series=series, origin=origin
            )
    return batches


def read_head(cursor: Cursor) -> tuple[Entity, list[Entity]]:
    """Read the series and its samples, up to the first row of values."""
    lines = []
    while not _TABLE_BEGIN.match(line := cursor.line()):
        if not line:
            raise incomplete(cursor.name, "it stops before its table")
        lines.append(line)
    header = cursor.filled_line()
    if not header.endswith(b"\n"):
        raise incomplete(cursor.name, "it stops before its table")
    if b"\t" not in header and b"GSM" in header:
        raise GeomeError(
            f"{cursor.name} has no tabs between its columns. Save it as tab-separated text."
        )
    series = Entity("series", "")
    samples = [Entity("sample", name) for name in split_header(header)[1:]]
    for text in decode_text(b"".join(lines)).split("\n"):
        label, *cells = map(unquote, text.split("\t"))
        if label.lower().startswith("!series_"):
            series.add(attribute_name(label), " ".join(cells).strip())
        elif label.lower().startswith("!sample_"):
            _describe_samples(samples, attribute_name(label), cells, cursor.name)
    return series, samples


def _describe_samples(samples: list[Entity], key: str, cells: list[str], name: str) -> None:
    """Hand out one row's cells. A row out of step would give samples each other's labels."""
    stated = [cell for cell in cells if cell]
    if key == "geo_accession" and stated != [sample.name for sample in samples]:
        raise Damaged(
            f"{name} is damaged: the samples of its table are not those of its "
            "!Sample_geo_accession row. Download it again."
        )
    if len(cells) < len(samples) or any(cells[len(samples) :]):
        if key.startswith(("characteristics", "title", "source_name")):
            raise Damaged(
                f"{name} is damaged: its !Sample_{key} row has {len(cells)} cells for "
                f"{len(samples)} samples. Download it again."
            )
        return
    for sample, cell in zip(samples, cells, strict=False):
        sample.add(key, cell)


def _table(cursor: Cursor, samples: list[Entity]) -> TextTable:
    rows = cursor.rows()
    cursor.end_table()
    # Reading to the end checks the gzip checksum.
    while line := cursor.line():
        if _TABLE_BEGIN.match(line):
            raise Damaged(f"{cursor.name} has two matrices in it. Give each as its own file.")
    return TextTable(["ID_REF", *(sample.name for sample in samples)], rows, cursor.name)
