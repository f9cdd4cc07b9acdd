"""Folds of whole patients."""

import numpy as np
from numpy.typing import ArrayLike

from pkutils.arrays import Integers
from pkutils.errors import InputError


def child_seed(seed: int, *path: int) -> int:
    """A seed of its own for one part of a job, whichever process runs it and in whatever order."""
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1)[0])


def patient_folds(patients: ArrayLike, folds: int, seed: int) -> list[Integers]:
    """Deal the distinct patients at random into folds whose sizes differ by at most one."""
    distinct = np.unique(patients)
    if not 2 <= folds <= len(distinct):
        raise InputError(
            f"{len(distinct)} patient(s) cannot be split into {folds} folds. There must be at least two folds, "
            "and a patient for each. Add patients, or use fewer folds."
        )
    shuffled = np.random.default_rng(seed).permutation(distinct)
    return [np.sort(shuffled[fold::folds]) for fold in range(folds)]
