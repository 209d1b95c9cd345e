"""Saves a report's figures and tables as files, and describes them for the page."""

import base64
import re
from dataclasses import dataclass, field
from pathlib import Path

from pollbench.analysis.figures import FigureView, save_with_caption
from pollbench.analysis.findings.dataset import Dataset
from pollbench.analysis.tables import save_csv, to_latex, to_markdown
from pollbench.analysis.views import Table, View

FIGURES_FOLDER = "figures"


@dataclass(frozen=True)
class Exhibit:
    view: View
    # Its files' name under figures/, without the extension.
    stem: str
    caveats: list[str]
    # None for a table, and for a figure that had no data.
    png_base64: str | None = None
    # Of a figure; where it was not drawn, the sentence that stands for it.
    caption: str = ""
    height_inches: float = 0


@dataclass
class Exhibits:
    folder: Path
    _stems: set[str] = field(default_factory=set)

    def _stem(self, name: str) -> Path:
        """A file name that is safe, and that no other view has."""
        plain = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:80] or "figure"
        stem, number = plain, 1
        while stem.lower() in self._stems:
            number += 1
            stem = f"{plain}-{number}"
        self._stems.add(stem.lower())
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / stem

    def _table(self, table: Table, data: Dataset) -> Exhibit:
        stem = self._stem(table.name)
        caveats = [*data.caveats, *table.caveats]
        if table.rows:
            save_csv(stem.with_suffix(".csv"), table.rows, caveats)
            stem.with_suffix(".md").write_text(to_markdown(table, caveats), "utf-8")
            stem.with_suffix(".tex").write_text(to_latex(table, caveats), "utf-8")
        return Exhibit(table, stem.name, caveats)

    def _figure(self, view: FigureView, data: Dataset) -> Exhibit:
        stem = self._stem(view.name)
        saved = save_with_caption(view, data, stem)
        if not saved.height_inches:
            return Exhibit(view, stem.name, data.caveats, None, saved.caption)
        png = base64.b64encode(stem.with_suffix(".png").read_bytes()).decode()
        return Exhibit(view, stem.name, data.caveats, png, saved.caption, saved.height_inches)

    def add(self, view: View, data: Dataset) -> Exhibit:
        return self._table(view, data) if isinstance(view, Table) else self._figure(view, data)
