"""Folds of whole patients."""

import numpy as np
from numpy.typing import ArrayLike

from pkutils.arrays import Floats, Integers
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


def stratified_folds(labels: Floats, patients: Integers, folds: int, seed: int) -> Integers:
    """Each row's fold. Patients are ranked by their mean label, and each run of `folds` is dealt one to a fold."""
    distinct, owner = np.unique(patients, return_inverse=True)
    patient_folds(distinct, folds, seed)  # refuses too few
    ranked = np.argsort(np.bincount(owner, labels) / np.bincount(owner), kind="stable")
    runs = np.tile(np.arange(folds), (-(-len(ranked) // folds), 1))
    fold = np.empty(len(ranked), np.int64)
    fold[ranked] = np.random.default_rng(seed).permuted(runs, axis=1).ravel()[: len(ranked)]
    return fold[owner]
