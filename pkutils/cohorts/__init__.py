"""The simulated cohorts: each paper's design, with PK parameters from the literature.

data/README.md says which values are published and which are assumed. `python -m pkutils.cohorts`
writes the files again.
"""

import numpy as np
import pandas as pd

from pkutils.cohorts import linezolid, olanzapine, polymyxin_b, tacrolimus

_SIMULATORS = {
    "polymyxin_b": polymyxin_b.simulate,
    "linezolid": linezolid.simulate,
    "tacrolimus": tacrolimus.simulate,
    "olanzapine": olanzapine.simulate,
}
NAMES = tuple(_SIMULATORS)


def simulate_cohort(name: str, seed: int = 0) -> pd.DataFrame:
    """A cohort's table. Seed 0 gives the one in data/cohorts."""
    return _SIMULATORS[name](np.random.default_rng(seed))


def cohort_text(name: str) -> str:
    """The file's content. Its first line makes the reader label the data as simulated."""
    table = (
        simulate_cohort(name)
        .drop(columns="TRUE", errors="ignore")
        .to_csv(index=False, na_rep=".", float_format="%.10g", lineterminator="\n")
    )
    return f"# Simulated patients ({name}, seed 0). None of them is real. See data/README.md.\n{table}"
