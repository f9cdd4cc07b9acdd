"""The studies, as their notebooks' sources describe them."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pkutils.errors import InputError, suggest
from pkutils.resources import content

_PARAMETERS_CELL = re.compile(r'^# %% tags=\["parameters"\]\n(.*?)(?=^# %%)', re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Parameter:
    default: Any
    meaning: str


@dataclass(frozen=True)
class Study:
    name: str
    path: Path
    title: str
    parameters: dict[str, Parameter]

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in self.parameters.items()}


def studies() -> dict[str, Study]:
    """Every notebook that has a parameters cell."""
    found = (_read(path) for path in sorted((content() / "notebooks").glob("*.py")))
    return {study.name: study for study in found if study}


def find_study(name: str) -> Study:
    known = studies()
    if name not in known:
        raise InputError(f"There is no study '{name}'. {suggest(name, known)}")
    return known[name]


def _read(path: Path) -> Study | None:
    """Each statement of the parameters cell is `name = literal  # meaning`."""
    text = path.read_text(encoding="utf-8")
    cell, title = _PARAMETERS_CELL.search(text), re.search(r"^# # (.*)$", text, re.MULTILINE)
    if not cell or not title:
        return None
    lines, parameters = cell[1].splitlines(), {}
    for statement in ast.parse(cell[1]).body:
        if isinstance(statement, ast.Assign):
            meaning = (
                "\n".join(lines[statement.lineno - 1 : statement.end_lineno]).rpartition("  # ")[2].splitlines()[0]
            )
            parameters[ast.unparse(statement.targets[0])] = Parameter(ast.literal_eval(statement.value), meaning)
    return Study(path.stem, path, title[1], parameters)
