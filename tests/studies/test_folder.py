import json

import pytest

from pkutils import InputError
from pkutils.studies.folder import write_run


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes()
        for p in folder.rglob("*")
        if p.is_file() and p.name != "run.json"
    }


def test_a_second_run_replaces_only_the_first(tmp_path):
    write_run(tmp_path, {"report.html": b"1", "tables/old.csv": b"1"}, {})
    (tmp_path / "tables" / "mine.csv").write_bytes(b"mine")
    write_run(tmp_path, {"report.html": b"2", "tables/new.csv": b"2"}, {})
    assert contents(tmp_path) == {"report.html": b"2", "tables/new.csv": b"2", "tables/mine.csv": b"mine"}


@pytest.mark.parametrize("name", ["report.html", "run.json", "figures"])
def test_a_users_file_is_never_replaced(tmp_path, name):
    write_run(tmp_path, {"report.html": b"1"}, {})
    (tmp_path / name).write_bytes(b"edited")
    with pytest.raises(InputError, match=name):
        write_run(tmp_path, {"report.html": b"2", "figures/a.png": b"2"}, {})
    assert (tmp_path / name).read_bytes() == b"edited"


def test_a_record_cannot_reach_outside_its_folder(tmp_path):
    out = tmp_path / "out"
    write_run(out, {"report.html": b"same"}, {})
    (tmp_path / "mine").write_bytes(b"same")
    record = json.loads((out / "run.json").read_text())
    record["files"]["../mine"] = record["files"]["report.html"]
    (out / "run.json").write_text(json.dumps(record))
    write_run(out, {"report.html": b"2"}, {})
    assert (tmp_path / "mine").exists()
