"""What `pkutils build` runs again, and the notebooks for a class."""

import shutil

import nbformat
import pytest

from pkutils import resources
from pkutils.cli import main
from pkutils.studies import book, catalog, folder, runner


@pytest.fixture
def rebuild(tmp_path, monkeypatch):
    """Builds a copy of the book without executing anything, and returns the chapters that it would have run."""
    for part in ("book", "data", "notebooks"):
        shutil.copytree(resources.content() / part, tmp_path / part)
    for module in (book, catalog):
        monkeypatch.setattr(module, "content", lambda: tmp_path)
    monkeypatch.chdir(tmp_path)
    ran = []

    def write(study, given, out, teaching, key):
        ran.append(study.name)
        folder.write_run(out, {f"{study.name}.ipynb": b"{}"}, {"key": key})

    def build():
        ran.clear()
        book.run_chapters()
        return ran

    monkeypatch.setattr(runner, "write", write)
    build()
    return build


def edit(path):
    path.write_bytes(path.read_bytes() + b"\n")


def test_only_what_changed_runs_again(rebuild, tmp_path, monkeypatch):
    everything = list(catalog.chapters())
    edit(tmp_path / "book" / "glossary.md")
    assert rebuild() == []
    edit(tmp_path / "notebooks" / "dosing.py")
    assert rebuild() == ["dosing"]
    edit(tmp_path / "book" / "measured" / "accuracy.md")
    (tmp_path / "_build" / "studies" / "timing" / "timing.ipynb").unlink()
    assert rebuild() == ["benchmark", "timing"]
    edit(tmp_path / "data" / "models" / "quinidine.yml")
    assert rebuild() == everything
    monkeypatch.setattr(book, "fingerprint", lambda: "edited")
    assert rebuild() == everything


def test_the_fingerprint_follows_every_source_file(tmp_path, monkeypatch):
    shutil.copytree(resources.PACKAGE, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(resources, "PACKAGE", tmp_path / "copy")
    before = resources.fingerprint.__wrapped__()
    edit(tmp_path / "copy" / "kinetics" / "modes.py")
    assert resources.fingerprint.__wrapped__() != before


def test_student_copies_have_exercises_and_no_solutions(tmp_path, capsys):
    assert main(["students", "--out", str(tmp_path)]) == 0
    sources = [cell.source for cell in nbformat.read(tmp_path / "linezolid.ipynb", 4).cells]
    assert sources.count("# Your answer") == 2
    assert "The luck of the split" in "".join(sources)
    assert "splits = " not in "".join(sources)
    assert main(["students", "--out", str(tmp_path)]) == 2
    assert "someone's work" in capsys.readouterr().err
