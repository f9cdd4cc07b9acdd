"""An executed notebook as one HTML file to send on: no code, no script, and nothing fetched."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import jinja2
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode

from pkutils.resources import content


def _mathml(tex: str, options: dict[str, Any]) -> str:
    mathml = convert(tex, display="block" if options["display_mode"] else "inline")
    return re.sub(r"<m[io]>(ln|log|exp|tanh)</m[io]>", r'<mo lspace="0.15em" rspace="0.15em">\1</mo>', mathml)


def _markdown() -> MarkdownIt:
    markdown = MarkdownIt("commonmark").enable("table").use(dollarmath_plugin, renderer=_mathml)
    # The book's other pages are not beside a report, so links to them become plain words.
    rules = {
        "link_open": "",
        "link_close": "",
        "table_open": '<div class="scroll"><table>',
        "table_close": "</table></div>",
    }
    for token, html in rules.items():
        markdown.add_render_rule(token, lambda *_, html=html: html)
    return markdown


def _blocks(notebook: NotebookNode) -> Iterator[Markup]:
    markdown = _markdown()
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            yield Markup(markdown.render(cell.source))
        for output in cell.get("outputs", ()):
            shown = output.get("data", {})
            if "image/png" in shown:
                image = Markup('<img src="data:image/png;base64,{}" alt="{}">')
                yield image.format(shown["image/png"].strip(), shown["text/plain"])
            elif "text/markdown" in shown:
                yield Markup(markdown.render(shown["text/markdown"]))


def _fit_to_send(name: str, value: Any) -> str:
    """A folder's name or a filter's values could identify someone."""
    if name == "files":
        return ", ".join(PurePath(entry["data"]).name for entry in value) or "none"
    if name == "reading":
        return ", ".join(value) or "none"
    if isinstance(value, str):
        return PurePath(value).name
    return ", ".join(map(str, value)) if isinstance(value, list) else "default" if value is None else str(value)


def render(notebook: NotebookNode, values: Mapping[str, Any], versions: Mapping[str, str]) -> str:
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True)
    blocks = list(_blocks(notebook))
    return template.render(
        title=blocks[0].partition("</h1>")[0].striptags(),
        blocks=blocks,
        shared_style=Markup((content() / "book" / "_static" / "results.css").read_text(encoding="utf-8")),
        parameters={
            name: _fit_to_send(name, value)
            for name, value in values.items()
            if name not in ("patient", "cluster", "exclude")
        },
        versions=versions,
    )
