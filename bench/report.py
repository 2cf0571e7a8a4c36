"""Results as a table, as JSON and as a chart. Rows are printed and saved as they come."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def _cell(column: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if column.startswith("x ") or value < 10 else f"{value:.1f}"
    return "-" if value is None else str(value)


class Table:
    def __init__(self, title: str, columns: Sequence[str], path: Path, facts: dict[str, Any]) -> None:
        self.title, self.rows, self._columns, self._path, self._facts = (
            title,
            list[Row](),
            columns,
            path,
            facts,
        )
        print(f"\n{title}")
        self._print({"name": "", **{column: column for column in columns}})

    def add(self, row: Row) -> None:
        self.rows.append(row)
        self._print(row)
        self._path.write_text(
            json.dumps({"title": self.title, **self._facts, "rows": self.rows}, indent=1) + "\n"
        )

    def values(self, column: str) -> list[float]:
        return [row[column] for row in self.rows if column in row]

    def add_summary(
        self, name: str, columns: Sequence[str], average: Any = statistics.geometric_mean
    ) -> None:
        self.add(
            {
                "name": name,
                **{column: average(self.values(column)) for column in columns if self.values(column)},
            }
        )

    def _print(self, row: Row) -> None:
        cells = "".join(f"{_cell(column, row.get(column)):>12}" for column in self._columns)
        print(f"{row['name']:<26}{cells}", flush=True)

    def draw(self, libraries: Sequence[str]) -> None:
        """Each library's time over the floor, as bars."""
        from matplotlib.figure import Figure

        rows = [row for row in self.rows if "floor" in row]
        figure = Figure(figsize=(8, 1.2 + len(rows) * (0.12 + 0.11 * len(libraries))), layout="constrained")
        axes = figure.subplots()
        height = 0.8 / len(libraries)
        colours = ["#0b62d6", "#e08a3c", "#5aa469", "#9a9a9a"]
        for index, library in enumerate(libraries):
            positions = [place - 0.4 + (index + 0.5) * height for place in range(len(rows))]
            ratios = [row.get(library, float("nan")) / row["floor"] for row in rows]
            axes.barh(positions, ratios, height, label=library, color=colours[index])
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.set_yticks(range(len(rows)), [row["name"] for row in rows])
        axes.set(xlim=(0.25, None), ylim=(len(rows) - 0.5, -0.5), title=self._facts["hardware"])
        axes.set_xlabel("time over that of copying the inputs and outputs (shorter is better)")
        axes.legend()
        figure.savefig(self._path.with_suffix(".png"), dpi=110)
