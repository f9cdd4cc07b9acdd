"""Building the book: run the studies that changed, then render every page."""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from pkutils.resources import checksum, content, fingerprint
from pkutils.studies import folder, runner
from pkutils.studies.catalog import Study, chapters
from pkutils.studies.generated import write_generated
from pkutils.studies.notebook import tags

BUILD = Path("_build")


def build() -> Path:
    """Write `_build/html` under the current folder, and return its front page."""
    executed, source = run_chapters(), _fresh(BUILD / "source")
    prose = [page for page in _files(content() / "book") if page.suffix != ".py"]
    for page in [content() / "_config.yml", content() / "_toc.yml", *prose]:
        copy = source / page.relative_to(content())
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(page, copy)  # not copytree, which would keep an installed copy read-only
    (source / "notebooks").mkdir()
    for chapter, path in executed:
        notebook = _for_the_web(nbformat.read(path, as_version=4), folded=bool(chapter.parameters))
        nbformat.write(notebook, source / chapter.path.relative_to(content()).with_suffix(".ipynb"))
    write_generated(BUILD / "studies", source / "book" / "generated")
    _render(source)
    return BUILD / "html" / "index.html"


def run_chapters() -> list[tuple[Study, Path]]:
    """Each chapter with its executed notebook, run again only if it, the data or the package has changed."""
    shared_key = f"{fingerprint()}-{checksum(*_files(content() / 'data'))[:16]}"
    return [(chapter, _up_to_date(chapter, shared_key)) for chapter in chapters().values()]


def _files(root: Path) -> list[Path]:
    return sorted(path for path in root.rglob("*") if path.is_file())


def _fresh(path: Path) -> Path:
    if path.exists():
        shutil.rmtree(path)
    path.mkdir(parents=True)
    return path


def _up_to_date(study: Study, shared_key: str) -> Path:
    """Studies run one at a time: each uses the cores itself, and `timing` needs them quiet."""
    out, key = BUILD / "studies" / study.name, f"{shared_key}-{checksum(study.path, *_quoted(study))[:16]}"
    record = folder.read_record(out)
    if record.get("key") == key and folder.intact_files(out) >= set(record["files"]):
        print(f"{study.name}: unchanged", flush=True)
    else:
        started = time.perf_counter()
        runner.write(study, {}, _fresh(out), teaching=True, key=key)
        print(f"{study.name}: ran in {time.perf_counter() - started:.0f} s", flush=True)
    return out / f"{study.name}.ipynb"


def _quoted(study: Study) -> list[Path]:
    """The committed results that a notebook shows."""
    topics = re.findall(r'measured\("(\w+)"\)', study.path.read_text(encoding="utf-8"))
    return [content() / "book" / "measured" / f"{topic}.md" for topic in topics]


def _for_the_web(notebook: NotebookNode, folded: bool) -> NotebookNode:
    """Fold the solutions away, and a study's code too, and give each figure its alt text."""
    for cell in notebook.cells:
        if cell.cell_type != "code":
            continue
        what = "the solution" if "solution" in tags(cell) else "parameters" if "parameters" in tags(cell) else "code"
        if "solution" in tags(cell) or (folded and "show-input" not in tags(cell)):
            cell.metadata["tags"] = sorted(tags(cell) | {"hide-cell" if "solution" in tags(cell) else "hide-input"})
        cell.metadata["mystnb"] = {"code_prompt_show": f"Show {what}", "code_prompt_hide": f"Hide {what}"}
        for output in cell.outputs:
            if "image/png" in output.get("data", {}):
                cell.metadata["mystnb"]["image"] = {"alt": output.data["text/plain"], "align": "center"}
    return notebook


def _render(source: Path) -> None:
    print("Rendering the pages", flush=True)
    for stale in ("html", ".doctrees", "jupyter_execute"):
        _fresh(BUILD / stale)
    strict = ["--all", "-W", "-n", "--keep-going", "-q"]
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", str(source)]
    done = subprocess.run(
        [*command, "--path-output", ".", *strict], capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        raise SystemExit(f"{done.stdout}{done.stderr}\nThe pages did not render. The messages above say why.")
