"""A run's folder. Only files that an earlier run wrote, and nobody changed since, are ever replaced."""

import json
import tempfile
from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from pkutils.errors import InputError
from pkutils.resources import checksum

FORMAT = 1
RECORD, REPORT = "run.json", "report.html"


def read_record(folder: Path) -> dict[str, Any]:
    """The earlier run's record, or nothing if pkutils did not write the file of that name."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError):
        return {}
    ours = isinstance(record, dict) and record.get("written_by") == "pkutils" and isinstance(record.get("files"), dict)
    return record if ours else {}


def intact_files(folder: Path) -> set[str]:
    """The files here that are still as a run wrote them."""
    record = read_record(folder)
    paths = {name: folder / name for name in record.get("files", ())}
    inside = {name for name, path in paths.items() if path.is_file() and folder.resolve() in path.resolve().parents}
    return {name for name in inside if checksum(paths[name]) == record["files"][name]} | ({RECORD} if record else set())


def check_free(folder: Path, names: Iterable[str]) -> None:
    """Refuse if writing these files would replace one that is not ours."""
    ours, names = intact_files(folder), list(names)
    parents = {parent for name in names for parent in (folder / name).parents}
    taken = [str(parent) for parent in parents if parent.exists() and not parent.is_dir()]
    taken += [name for name in names if name not in ours and ((folder / name).exists() or (folder / name).is_symlink())]
    if taken:
        raise InputError(
            f"Writing to {folder} would replace {', '.join(sorted(taken))}, which pkutils did not write or which "
            "has been edited since. Move it, or choose another --out."
        )


def write_run(folder: Path, files: Mapping[str, bytes], record: Mapping[str, Any]) -> None:
    """Write everything beside the folder's files first, then swap. The report leaves first and arrives last."""
    sums = {name: sha256(content).hexdigest() for name, content in sorted(files.items())}
    described = {"written_by": "pkutils", "format": FORMAT, **record, "files": sums}
    files = {RECORD: json.dumps(described, indent=2, ensure_ascii=False).encode(), **files}
    check_free(folder, files)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as staging:
        staged = {name: Path(staging, str(number)) for number, name in enumerate(files)}
        for name, content in files.items():
            staged[name].write_bytes(content)
        for name in sorted(intact_files(folder) - {RECORD}, key=lambda name: name != REPORT):
            (folder / name).unlink()
        for name in sorted(files, key=lambda name: name == REPORT):
            (folder / name).parent.mkdir(exist_ok=True)
            staged[name].replace(folder / name)
