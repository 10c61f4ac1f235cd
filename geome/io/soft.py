"""SOFT files: a series' family, a DataSet, a platform, or samples alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData
from numpy.typing import NDArray

from geome.errors import Damaged, GeomeError, incomplete, name_some
from geome.files import decode_text
from geome.io.batch import Origin, Platform, check_batch_size, stack_on_probes
from geome.io.geo_samples import (
    NO_TABLE,
    Entity,
    attribute_name,
    geo_batches,
    other_assay,
    unusable_batch,
)
from geome.io.geo_text import Cursor, TextTable, split_header

_TABLE_BEGIN = re.compile(rb"!\w+_table_begin", re.I)
_ATTRIBUTES = re.compile(rb"(?:[!#](?![a-z]+_table_begin).*\n)++", re.I)
_UNMARKED_HEADER = re.compile(rb"(ID|ID_REF|TAG)\s*(\t|$)", re.I)


class EntityTable(Protocol):
    """An entity's table: a `TextTable`, or one that GEOparse has read."""

    @property
    def header(self) -> list[str]:
        """The names of the columns."""

    def is_empty(self) -> bool:
        """Say whether there are no rows."""

    def numbers(
        self, ids: int, columns: Sequence[int], *, pad: bool
    ) -> tuple[pa.StringArray, NDArray[np.float64]]:
        """Give the probes in the column ``ids``, and the numbers of ``columns`` x probes."""

    def texts(self) -> pd.DataFrame:
        """Give every cell as text, indexed by probe."""


#: A file's entities, each with its table if it has one.
Entities = Iterable[tuple[Entity, EntityTable | None]]
#: The same, by their kind.
Records = dict[str, list[tuple[Entity, EntityTable | None]]]


def read_entities(cursor: Cursor) -> Iterator[tuple[Entity, TextTable | None]]:
    """Give each entity in turn, so that only one table's text is held at a time."""
    stated = ""
    while opening := cursor.line():
        kind, _, name = decode_text(opening).partition("=")
        entity = Entity(kind.lstrip("^").strip().lower(), name.strip())
        table, marked = _read_body(entity, cursor)
        # A DataSet states its length in one entity, and has its table in a later one.
        stated = entity.first("data_row_count", "feature_count", "maximum_probes") or stated
        if table and not (marked or cursor.peek()):
            # With no end marker, only the stated length shows that the text was not cut.
            expected = int(stated[:12]) if stated.isdecimal() else 0
            if not table.rows.endswith(b"\n") or table.rows.count(b"\n") < expected:
                raise incomplete(cursor.name, "it stops in the middle of a table")
        yield entity, table


def _read_body(entity: Entity, cursor: Cursor) -> tuple[TextTable | None, bool]:
    """Read an entity's attributes. Give its table, and whether that had markers around it."""
    lines: list[bytes] = []
    tables, marked = [], True
    while (line := cursor.peek()) and not line.startswith(b"^"):
        if run := cursor.take(_ATTRIBUTES):
            lines.append(run)
            continue
        cursor.line()
        if _TABLE_BEGIN.match(line):
            header = cursor.filled_line()
            if not header.startswith(b"!"):  # Else the end marker of a table with no header.
                tables.append(TextTable(split_header(header), cursor.rows(), cursor.name))
                cursor.end_table()
        elif _UNMARKED_HEADER.match(line):  # The oldest files have no markers.
            tables.append(TextTable(split_header(line), cursor.rows(), cursor.name))
            marked = False
        else:
            lines.append(line)
    if len(tables) > 1 and entity.kind != "series":  # A series may have several tables of notes.
        raise Damaged(f"{cursor.name} is damaged: {entity.name} has two tables. Download it again.")
    _describe(entity, lines)
    return tables[-1] if tables else None, marked


def _describe(entity: Entity, lines: list[bytes]) -> None:
    for line in decode_text(b"".join(lines)).split("\n"):
        label, _, value = line.partition("=")
        if line.startswith("!"):
            entity.add(attribute_name(label), value.strip())
        elif line.startswith("#"):
            entity.notes[label[1:].strip()] = value.strip()


def to_platform(entity: Entity, table: EntityTable | None, origin: Origin) -> Platform | None:
    """Read the table of a platform or of an .annot file, if it has one."""
    if not table or table.is_empty():
        return None
    return Platform(
        accession=entity.name or entity.first("platform"),
        table=table.texts(),
        organism=entity.first("organism", "platform_organism"),
        origin=origin,
    )


def read_soft(entities: Entities, origin: Origin, name: str, default_study: str) -> list[AnnData]:
    """Give a batch for each study, platform and assay among the entities of the file ``name``."""
    records: Records = {}
    groups: dict[tuple[str, str, str], list[Entity]] = {}
    values: dict[tuple[str, str, str], list[tuple[pa.StringArray, NDArray[np.float64]]]] = {}
    without_values = []
    for entity, table in entities:
        if entity.kind == "sample":
            study, platform, why = _place(entity, table, records)
            key = study or default_study, platform, why
            groups.setdefault(key, []).append(entity)
            if table and not why:
                _add_values(values.setdefault(key, []), table, name)
            elif why == NO_TABLE and entity.first("data_row_count") != "0":
                without_values.append((entity.name, platform, table is None))
            table = None
        if entity.kind != "database":
            records.setdefault(entity.kind, []).append((entity, table))
    if "dataset" in records:
        return _read_dataset(records, origin, name)
    _check_has_samples(records, name)
    used = {platform for _, platform, _ in values}
    for gsm, platform, has_no_table in without_values:
        if used and (platform in used or has_no_table):
            raise incomplete(name, f"{gsm} has no table with ID_REF and VALUE columns")
    platforms = {
        entity.name: to_platform(entity, table, origin)
        for entity, table in records.get("platform", [])
        if entity.name in used
    }
    batches, series = [], _last_series(records)
    for (study, platform, why), samples in groups.items():
        if why:
            batches.append(unusable_batch(samples, why, study, platform, series, origin))
            continue
        batches += geo_batches(
            samples,
            *stack_on_probes(values[study, platform, why], name),
            study=study,
            platform=platform,
            series=series,
            origin=origin,
            platform_table=platforms.get(platform),
        )
    return batches


def _last_series(records: Records) -> Entity:
    return records["series"][-1][0] if "series" in records else Entity("series", "")


def _place(sample: Entity, table: EntityTable | None, records: Records) -> tuple[str, str, str]:
    """Give a sample's study and platform, and why it is unusable, if it is."""
    # A sample follows its series, so a SuperSeries is one study. In a platform's family the
    # series come last, and each sample names its own.
    series, platforms = _last_series(records), records.get("platform", [])
    header = [column.upper() for column in table.header] if table else []
    why = other_assay(sample, series) or ("SAGE" if header[:1] == ["TAG"] else "")
    return (
        series.name or sample.first("series_id"),
        sample.first("platform_id") or (platforms[0][0].name if len(platforms) == 1 else ""),
        why or ("" if {"ID_REF", "VALUE"} <= set(header) else NO_TABLE),
    )


def _add_values(
    earlier: list[tuple[pa.StringArray, NDArray[np.float64]]], table: EntityTable, name: str
) -> None:
    header = [column.upper() for column in table.header]
    probes, values = table.numbers(header.index("ID_REF"), [header.index("VALUE")], pad=True)
    # Samples mostly list the same probes, which take more memory than their values.
    same = earlier and probes.equals(earlier[-1][0])
    earlier.append((earlier[-1][0] if same else probes, values))
    check_batch_size(len(earlier), len(probes), name)


def _check_has_samples(records: Records, name: str) -> None:
    """Refuse a file with no samples, or one cut between tables, where no marker is missing."""
    heads = [entity for entity, _ in next(iter(records.values()), [])]
    names = {sample.name for sample, _ in records.get("sample", [])}
    if heads and not names:
        if heads[0].kind in ("platform", "annotation"):
            raise GeomeError(
                f"{name} describes a platform and has no samples. Give a series' file, and this "
                "one as its platform (--platform)."
            )
        if assay := other_assay(Entity("sample", ""), heads[0]):
            raise GeomeError(f"{name} holds {assay} data, and no expression array table.")
    if absent := [gsm for head in heads for gsm in head.listed_samples() if gsm not in names]:
        raise incomplete(name, f"it lists samples that it does not hold ({name_some(absent, 3)})")


def _read_dataset(records: Records, origin: Origin, name: str) -> list[AnnData]:
    (dataset, first_table), (last, table) = records["dataset"][0], records["dataset"][-1]
    if len({entity.name for entity, _ in records["dataset"]}) > 1 and first_table:
        raise GeomeError(f"{name} has several DataSets in it. Give each as its own file.")
    # The "full" form has gene columns after the samples'.
    header = table.header if table else []
    columns = [at for at, text in enumerate(header) if re.fullmatch(r"GSM\d+", text)]
    if not (table and columns):
        raise incomplete(name, "it has no table of samples")
    samples = [_dataset_sample(header[at], dataset, last.notes) for at in columns]
    _add_subsets(samples, [subset for subset, _ in records.get("subset", [])], name)
    stated = dataset.first("sample_count", "total_samples")
    if stated.isdecimal() and len(samples) < int(stated[:12]):
        raise incomplete(name, f"its table has {len(samples)} of its {stated} samples")
    study, platform = dataset.first("reference_series") or dataset.name, dataset.first("platform")
    if assay := other_assay(samples[0], dataset):
        return [unusable_batch(samples, assay, study, platform, dataset, origin)]
    return geo_batches(
        samples,
        *table.numbers(0, columns, pad=columns[-1] + 1 < len(header)),
        study=study,
        platform=platform,
        series=dataset,
        origin=origin,
        value_type=dataset.first("value_type"),
    )


def _dataset_sample(gsm: str, dataset: Entity, notes: dict[str, str]) -> Entity:
    """Describe a sample from a note such as "Value for GSM1: a title; src: a source"."""
    title, *sources = notes.get(gsm, "").removeprefix(f"Value for {gsm}:").split("; src:")
    dual = "dual" in dataset.first("experiment_type")
    sample = Entity("sample", gsm)
    sample.add("title", title.strip())
    for channel, source in zip(("ch1", "ch2"), sources, strict=False):
        sample.add(f"source_name_{channel}", source.strip())
    sample.add("type", dataset.first("sample_type"))
    sample.add("organism", dataset.first("sample_organism", "organism", "platform_organism"))
    sample.add("channel_count", "2" if dual else dataset.first("channel_count"))
    sample.add("data_row_count", dataset.first("feature_count", "maximum_probes"))
    return sample


def _add_subsets(samples: list[Entity], subsets: list[Entity], name: str) -> None:
    by_name = {sample.name: sample for sample in samples}
    for subset in subsets:
        for gsm in subset.listed_samples():
            if gsm not in by_name:
                raise Damaged(f"{name} is damaged: its table lacks {gsm}. Download it again.")
            text = f"{subset.first('type')}: {subset.first('description')}"
            by_name[gsm].add("characteristics", text)
