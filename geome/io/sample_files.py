"""Files of one sample each, as pipelines write them: finding them, and joining them as a study."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData

from geome.errors import GeomeError, name_some
from geome.files import local_path
from geome.io.axes import Values
from geome.io.batch import Origin, new_batch, stack_on_probes
from geome.io.table import EXTENSIONS, read_table, sample_name
from geome.progress import log

#: Gene tables, which pipelines leave among other files. A folder gives the first kind that it has.
_GENE_TABLES = (
    "star_gene_counts.tsv",
    ".genes.results",
    "quant.genes.sf",
    "readspergene.out.tab",
    ".sf",
    "abundance.tsv",
)
_TABLE = re.compile(rf"{EXTENSIONS.pattern}|\.(counts?|htseq)$")
_ABOUT_THE_SAMPLES = re.compile(
    r"(?i)(readme|manifest|md5|annotations|labels|metadata|(gdc_)?sample(s\.|_?sheet))|.*\.sdrf\."
)

#: Gives the options that the user chose for a path, such as "signal", with "" for none.
OptionsOf = Callable[[str], Mapping[str, str]]


def read_tables(sources: Sequence[str], options_of: OptionsOf) -> dict[str, list[AnnData]]:
    """Give the batches of each table or folder.

    Files of one sample each are one study, named after their folder, if they have the same
    options. It is given under the first of them.
    """
    found: dict[str, _Study] = {}
    begun: dict[object, list[_Study]] = defaultdict(list)
    paths = list(map(local_path, sources))
    for source, path, folder in zip(sources, paths, _study_folders(paths), strict=True):
        options = options_of(source)
        if path.is_dir():
            found[source] = _read_folder(path, options)
            continue
        batch, others = _read(path, options), begun[folder, *options.values()]
        if batch.n_obs > 1 or not any(study.add(batch) for study in others):
            found[source] = _Study(batch, folder.name)
            if batch.n_obs == 1:
                others.append(found[source])
    return {source: [found[source].batch()] if source in found else [] for source in sources}


def _read(path: Path, options: Mapping[str, str]) -> AnnData:
    return read_table(path, genes_in=options["genes_in"] or None, signal=options["signal"])


def _read_folder(folder: Path, options: Mapping[str, str]) -> "_Study":
    def one_sample(file: Path) -> AnnData:
        if (batch := _read(file, options)).n_obs > 1:
            raise GeomeError(
                f"{file} holds {batch.n_obs} samples, and a folder is read as a file for each "
                "sample. Move it out, or give the files themselves."
            )
        return batch

    first, *rest = _files_in(folder)
    study = _Study(one_sample(first), _absolute(folder).name, is_folder=True)
    for file in rest:
        if not study.add(one_sample(file)):
            raise GeomeError(
                f"{file} has other genes or another measure than {first}, so they are not one "
                "study. Put them in separate folders."
            )
    return study


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (Path.resolve would follow links)


def _files_in(folder: Path) -> list[Path]:
    """List the samples' files in a folder, or in its folders, by name."""
    found = sorted(path for pattern in ("*", "*/*") for path in folder.glob(pattern))
    files = [
        path
        for path in found
        if not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and not _ABOUT_THE_SAMPLES.match(path.name)
        and os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises where it may not look)
    ]
    for ending in _GENE_TABLES:
        if kind := [f for f in files if f.name.lower().removesuffix(".gz").endswith(ending)]:
            return kind
    tables = [path for path in files if _TABLE.search(path.name)]
    tables = [path for path in tables if not re.search(r"(?i)\.(fa(st)?q|fq|cel)\.gz$", path.name)]
    if not tables:
        raise GeomeError(
            f"{folder} is a folder with no tables in it. Give a folder that has a file for each "
            "sample, or the files themselves."
        )
    return [path for path in tables if path.parent == folder] or tables


def _study_folders(paths: Sequence[Path]) -> list[Path]:
    """Give each file's study: its folder, or the one above if it is alone there.

    >>> [folder.name for folder in _study_folders([Path("run/a/x.sf"), Path("run/b/x.sf")])]
    ['run', 'run']
    """
    parents = [_absolute(path).parent for path in paths]
    counts = Counter(parents)
    return [parent if counts[parent] > 1 else parent.parent for parent in parents]


class _Study:
    """A table, and any files that join it. Only their values are kept, to spare memory."""

    def __init__(self, first: AnnData, folder: str, *, is_folder: bool = False) -> None:
        if first.uns["left_aside"]:
            log.info(f"{Path(first.uns['origins'][0].address).name}: {first.uns['left_aside']}")
        self._first, self._folder, self._is_folder = first, folder, is_folder
        self._ids = pa.array(first.var_names, pa.string())
        self._tables: list[tuple[pa.StringArray, Values]] = [(self._ids, np.asarray(first.X))]
        self._obs, self._var = [pd.DataFrame(first.obs)], pd.DataFrame(first.var)
        self._origins: list[Origin] = list(first.uns["origins"])

    def add(self, batch: AnnData) -> bool:
        """Take a sample if it has the same measure as the first, and mostly the same genes."""
        genes, ids = batch.var_names, self._ids
        if batch.uns["value_type"] != self._first.uns["value_type"]:
            return False
        if not genes.equals(self._first.var_names):
            if 2 * genes.isin(self._first.var_names).sum() < max(len(genes), len(ids)):
                return False
            ids = pa.array(genes, pa.string())
            self._var = pd.concat([self._var, batch.var[~genes.isin(self._var.index)]]).fillna("")
        self._tables.append((ids, np.asarray(batch.X)))
        self._obs.append(pd.DataFrame(batch.obs))
        self._origins += batch.uns["origins"]
        return True

    def batch(self) -> AnnData:
        """Give the samples as one batch, with NaN for a gene that a file does not list."""
        if len(self._tables) == 1 and not self._is_folder:
            return self._first
        name = self._folder or self._first.uns["study"]
        ids, values = stack_on_probes(self._tables, name)
        obs, var = pd.concat(self._obs).fillna(""), self._var
        if not ids.equals(self._ids):
            var = var[~var.index.duplicated()].loc[ids.to_pylist()]
        return new_batch(
            values,
            obs.set_axis(self._sample_names(obs.index.tolist())),
            var,
            study=name,
            origins=self._origins,
            value_type=self._first.uns["value_type"],
        )

    def _sample_names(self, stated: list[str]) -> list[str]:
        paths = [Path(origin.address) for origin in self._origins]
        by_file = list(map(sample_name, paths))
        for names in (stated, by_file, [path.absolute().parent.name for path in paths]):
            if len(set(names)) == len(names):
                return names
        counts = Counter(by_file)
        alike = [path for path, name in zip(paths, by_file, strict=True) if counts[name] > 1]
        raise GeomeError(
            f"Several files are named for one sample: {name_some(alike, 4)}. "
            "Give one file for each sample, named after it."
        )
