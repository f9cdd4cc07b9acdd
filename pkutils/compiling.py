"""Compilation with numba, cached where an edit to any source file cannot leave it stale."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable
from platformdirs import user_cache_path

from pkutils.resources import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile a function on its first call. Division by zero gives inf or NaN, as in numpy.

    It may not allocate arrays: callers hand it the room it needs. That frees it from reference
    counting, which otherwise costs more than the arithmetic.
    """
    # numba watches only the function's own file, and picks its cache folder while decorating.
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(user_cache_path("pkutils") / fingerprint())
    try:
        return cast(Function, numba.njit(function, cache=True, error_model="numpy", _nrt=False))
    finally:
        numba.config.CACHE_DIR = usual


def helper(function: Function) -> Function:
    """For a function that only compiled ones call. It is compiled into them, in half the time."""
    return cast(Function, register_jitable(error_model="numpy", _nrt=False)(function))
