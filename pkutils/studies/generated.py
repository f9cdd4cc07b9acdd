"""The parts of the book's pages that come from the notebooks, the runs and the package itself."""

import inspect
import json
import shutil
import textwrap
from pathlib import Path

import nbformat

import pkutils
from pkutils.report.concordance import concordance
from pkutils.report.text import plain
from pkutils.studies.catalog import studies


def write_generated(runs: Path, folder: Path) -> None:
    folder.mkdir()
    shutil.copyfile(runs / "benchmark" / "figures" / "benchmark.png", folder / "benchmark.png")
    pages = {"findings": _answer(runs / "benchmark" / "benchmark.ipynb"), "papers": concordance(runs)}
    for name, text in (pages | {"parameters": parameter_reference(), "api": api_reference()}).items():
        (folder / f"{name}.md").write_text(text, encoding="utf-8")


def _answer(path: Path) -> str:
    shown = (
        out.data.get("text/markdown", "") for cell in nbformat.read(path, 4).cells for out in cell.get("outputs", ())
    )
    return next(text for text in shown if "pk-answer" in text).partition("</div>")[0] + "</div>\n"


def parameter_reference() -> str:
    lines = []
    for study in studies().values():
        lines += [f"## `{study.name}`", "", f"[{study.title}](../notebooks/{study.name}.ipynb)", ""]
        lines += ["| Parameter | Default | Meaning |", "|---|---|---|"]
        lines += [
            f"| `{name}` | `{json.dumps(p.default)}` | {plain(p.meaning)} |" for name, p in study.parameters.items()
        ]
        lines.append("")
    return "\n".join(lines)


def api_reference() -> str:
    """Each public name's signature and docstring. The examples in those are run by the tests."""
    lines = []
    for name in sorted(pkutils.__all__, key=str.lower):
        public = getattr(pkutils, name)
        lines += [f"## `{name}`", ""]
        if inspect.isfunction(public):
            parameters = [p.replace(annotation=p.empty) for p in inspect.signature(public).parameters.values()]
            call = textwrap.fill(f"pk.{name}{inspect.Signature(parameters)}", 84, subsequent_indent="    ")
            lines += ["```python", call, "```", ""]
        prose, _, example = (inspect.getdoc(public) or "").partition("\n\n>>> ")
        lines += [prose, "", *(["```pycon", f">>> {example}", "```", ""] if example else [])]
    return "\n".join(lines)
