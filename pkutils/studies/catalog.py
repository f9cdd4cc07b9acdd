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


def chapters() -> dict[str, Study]:
    """Every notebook: the lessons in book/, which have no parameters, and the studies."""
    paths = [path for folder in ("book", "notebooks") for path in sorted((content() / folder).glob("*.py"))]
    return {path.stem: _read(path) for path in paths}


def studies() -> dict[str, Study]:
    return {name: chapter for name, chapter in chapters().items() if chapter.parameters}


def find_study(name: str) -> Study:
    known = studies()
    if name not in known:
        raise InputError(f"There is no study '{name}'. {suggest(name, known)}")
    return known[name]


def _read(path: Path) -> Study:
    """Each statement of the parameters cell is `name = literal  # meaning`."""
    text = path.read_text(encoding="utf-8")
    cell, parameters = "".join(_PARAMETERS_CELL.findall(text)), {}
    for statement in ast.parse(cell).body:
        if isinstance(statement, ast.Assign):
            lines = "\n".join(cell.splitlines()[statement.lineno - 1 : statement.end_lineno])
            meaning = lines.rpartition("  # ")[2].splitlines()[0]
            parameters[ast.unparse(statement.targets[0])] = Parameter(ast.literal_eval(statement.value), meaning)
    return Study(path.stem, path, re.findall(r"^# # (.*)$", text, re.MULTILINE)[0], parameters)
