"""Reading large files, and whole studies as a user runs them."""

import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

import pkutils as pk
from benchmarks.measure import SHARED, against, alone, command_seconds, cpu_seconds
from benchmarks.solver import copies
from pkutils.cohorts import simulate_cohort


def table() -> pd.DataFrame:
    rows, million = [], copies(simulate_cohort("polymyxin_b", seed=1), 2010)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "large.csv")
        for kind, records in {"numbers": million, "text": million.assign(ID="P" + million.ID.astype(str))}.items():
            records.to_csv(path, index=False)
            ours, theirs = (cpu_seconds(partial(read, path)) for read in (pk.read_events, pd.read_csv))
            rows.append(against(f"Read and check a million rows, IDs as {kind}", ours, "pandas.read_csv alone", theirs))

        propofol = [
            "-p",
            "data",
            SHARED / "propofol" / "propofol.csv",
            "-p",
            "model",
            Path(__file__).parent / "models" / "propofol.yml",
        ]
        runs = {
            "compare, phenobarbital, no model": [],
            "compare, quinidine, no model": ["-p", "data", "quinidine", "-p", "route", "oral"],
            "compare, propofol, one repeat": [*propofol, "-p", "reading", "{columns: {DV: CP}}", "-p", "repeats", 1],
        }
        for number, (job, arguments) in enumerate(runs.items()):
            rows.append(
                alone(
                    f"pkutils run {job} (wall)",
                    command_seconds("run", "compare", *arguments, "--out", Path(scratch, str(number))),
                )
            )
    return pd.DataFrame(rows)
