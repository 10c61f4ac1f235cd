"""The steps that evaluate, sweep and train share: their methods, and the record of the run."""

import os
import platform
from typing import Any

import pandas as pd

from geome.errors import GeomeError, name_some
from geome.models.catalog import Method
from geome.progress import log
from geome.validation.dataset import LabelledData
from geome.validation.journal import library_versions


def checked_methods(method: Any, tune: bool) -> list[Method]:
    """Turn one method or several into a list, refusing an unknown one before any work."""
    listed = list(method) if isinstance(method, list | tuple) else [method]
    listed = [one for m in listed for one in (_names(m) if isinstance(m, str) else [m])]
    if not listed:
        raise GeomeError("Give at least one method.")
    methods = [Method(m, bool(tune) and Method(m).is_tunable) for m in listed]
    if tune and (untuned := [each.name for each in methods if not each.tune]):
        log.info(f"Only the kernel methods are tuned, so not {name_some(untuned)}.")
    return methods


def run_record(
    data: LabelledData, function: str, arguments: dict[str, Any], owner: str = "geome"
) -> dict[str, Any]:
    """Record what a reader needs in order to repeat a run."""
    spelled = ", ".join(f"{name}={_spelled(name, value)}" for name, value in arguments.items())
    return {
        "command": f"{owner}.{function}({spelled})",
        "data_sha256": data.checksum,
        "ids": data.provenance.get("ids"),
        "organism": data.provenance.get("organism"),
        "sources": pd.DataFrame(data.provenance.get("sources")).astype(str).to_dict("records"),
        "versions": library_versions() | {"python": platform.python_version()},
    }


def _names(methods: str) -> list[str]:
    return methods.lower().replace(",", " ").split()


def _spelled(name: str, value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return repr(os.fspath(value))
    is_data = name in ("adata", "label", "group", "known") and value is not None
    return name if is_data else repr(value)
