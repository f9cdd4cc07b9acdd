"""Slow stages remembered by their content, in a folder that only the user can read."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from joblib import Memory
from platformdirs import user_cache_path

from pkutils.resources import fingerprint

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _call(key: Any, compute: Callable[[], Any]) -> Any:
    return compute()


def remembered(stage: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Key a stage by the package's fingerprint and its arguments: their `digest`, or else their repr."""

    @wraps(stage)
    def recall(*given: Arguments.args, **named: Arguments.kwargs) -> Result:
        folder = Path(os.environ.get("PKUTILS_CACHE") or user_cache_path("pkutils")) / "stages"
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)  # the results hold patients' data
        parts = [getattr(value, "digest", None) or repr(value) for value in (*given, *named.values())]
        memory = Memory(folder, verbose=0)
        key = (fingerprint(), stage.__module__, stage.__qualname__, *named, *parts)
        result = memory.cache(_call, ignore=["compute"])(repr(key), lambda: stage(*given, **named))
        memory.reduce_size(bytes_limit="1G")
        return result

    return recall
