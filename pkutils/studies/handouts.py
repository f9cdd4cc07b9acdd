"""The chapters as notebooks for a class."""

import re
from pathlib import Path

import nbformat

from pkutils.errors import InputError
from pkutils.studies.catalog import chapters
from pkutils.studies.notebook import read_source, tags


def write_handouts(out: Path, solutions: bool = False) -> list[Path]:
    """Unexecuted notebooks, with an empty cell in place of each solution. An existing file is never replaced."""
    paths = {out / f"{chapter.name}.ipynb": chapter for chapter in chapters().values()}
    if taken := [str(path) for path in (out, *paths) if path.is_file()]:
        raise InputError(f"{', '.join(taken)} already exist(s), and may hold someone's work. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    for path, chapter in paths.items():
        notebook = read_source(chapter)
        for cell in notebook.cells:
            if "solution" in tags(cell) and not solutions:
                cell.source, cell.metadata = "# Your answer", {}
            elif cell.cell_type == "markdown":  # the notebooks lie side by side, and the prose pages are not there
                cell.source = re.sub(
                    r"\[([^]]*)]\([\w./]*\.md[^)]*\)", r"\1", re.sub(r"\(\.\./\w+/(\w+\.ipynb)", r"(\1", cell.source)
                )
        nbformat.write(notebook, path)
    return list(paths)
