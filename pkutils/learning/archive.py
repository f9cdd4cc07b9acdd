"""Fitted models as a zip of plain arrays and JSON. Opening one runs no code."""

import json
import zipfile
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from pkutils.errors import InputError
from pkutils.learning.forest import Forest
from pkutils.learning.portable import KINDS, arrays_of

Loaded = TypeVar("Loaded")
Destination = str | PathLike[str] | IO[bytes]
FORMAT = 1
_MAX_UNPACKED_MB = 2000


def write_archive(file: Destination, what: str, about: dict[str, Any], parts: Sequence[Any], **arrays: Any) -> None:
    if foreign := [type(part).__name__ for part in parts if type(part) not in KINDS.values()]:
        raise InputError(f"A {what} with a {foreign[0]} cannot be saved without pickle. Use the ten candidates.")
    about = {"format": FORMAT, "what": what, "kinds": [type(part).__name__ for part in parts]} | about
    arrays["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
    for position, part in enumerate(parts):
        arrays |= {f"{position}.{name}": array for name, array in arrays_of(part).items()}
    with zipfile.ZipFile(file, "w") as archive:  # np.savez would stamp the time, and add a suffix to the name
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(
    path: str | PathLike[str], what: str, build: Callable[[dict[str, Any], list[Any], dict[str, Any]], Loaded]
) -> Loaded:
    """`build(about, parts, arrays)` makes the model."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_UNPACKED_MB * 1e6:
                raise InputError(f"{Path(path).name} unpacks to more than the limit of {_MAX_UNPACKED_MB} MB.")
        with np.load(path, allow_pickle=False) as opened:
            arrays = dict(opened)
        about = json.loads(arrays["about"].tobytes())
        if about["format"] != FORMAT:
            raise InputError(f"This release reads format {FORMAT}, not {about['format']}. Upgrade pkbook.")
        if about["what"] != what:
            raise InputError(f"{Path(path).name} holds a {about['what']}, not a {what}.")
        parts = [
            KINDS[kind](**{name.partition(".")[2]: a for name, a in arrays.items() if name.startswith(f"{position}.")})
            for position, kind in enumerate(about["kinds"])
        ]
        for part in parts:
            if isinstance(part, Forest):
                part.check()
        return build(about, parts, arrays)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, IndexError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a saved {what}, or is damaged ({error}).") from None
