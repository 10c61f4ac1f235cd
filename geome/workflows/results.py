"""What the results of evaluate and sweep share: showing themselves, and saving."""

from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from geome.errors import GeomeError, name_some
from geome.files import PathLike, check_writable, whole_files, write_csv, write_json
from geome.report.base import Report


class SavedResult:
    """A result whose tables, ``metrics`` and report can be written to a folder."""

    _saved_tables: ClassVar[tuple[str, ...]]
    _report_type: ClassVar[type[Report]]

    @cached_property
    def _report(self) -> Report:
        return self._report_type(self)

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str:
        from geome.report.html import notebook_html

        return notebook_html(self._report)

    @classmethod
    def check_folder(cls, folder: PathLike) -> Path:
        """Refuse a folder that cannot be written, or whose files are not earlier results."""
        target = check_writable(folder, folder=True)
        names = [*(f"{name}.csv" for name in cls._saved_tables), "report.html"]
        taken = [name for name in names if (target / name).exists()]
        if taken and not (target / "metrics.json").exists():
            raise GeomeError(
                f"Cannot write {target}: that would replace your {name_some(taken)}. "
                "Give another folder."
            )
        return target

    def save(self: Any, folder: PathLike, *, report: bool = True) -> Path:
        """Write the tables as CSV, ``metrics.json`` and, unless told not to, ``report.html``."""
        target = self.check_folder(folder)
        with whole_files(target) as draft:
            for name in self._saved_tables:
                table = getattr(self, name)
                write_csv(table, draft / f"{name}.csv", index=table.index.name is not None)
            write_json(self.metrics, draft / "metrics.json")
        # The tables are safe before the page is drawn, and never stand beside an older page.
        page = target / "report.html"
        if page.is_file():
            page.unlink()
        if report:
            from geome.report.html import write_page

            write_page(self._report, page)
        return target
