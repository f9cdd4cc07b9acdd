"""What dosing records mean, by NONMEM's conventions."""

from typing import Any

import numpy as np
import pandas as pd

from pkutils.arrays import Integers, Records
from pkutils.data.cells import YES_NO, Cells
from pkutils.data.clock import read_times
from pkutils.data.headers import unit_of
from pkutils.data.regimens import doses_from_regimens, is_regimen_sheet
from pkutils.data.rows import MODEL_DURATION, RECORD, starts_of_runs
from pkutils.data.units import conversion
from pkutils.errors import InputError

MAX_ADDL = 100_000
SAMPLE, DOSE, OTHER, RESET, RESET_AND_DOSE = range(5)  # EVID
_NLMIXR_DOSE = 101
_COMPARTMENTS = {"depot": 1, "central": 2, "center": 2, "centre": 2}


def read_records(cells: Cells, patient: Integers) -> tuple[Records, Integers, dict[str, str], bool]:
    """The records, the table row that each comes from, the units they imply, and whether times were dates."""
    rows = _read_rows(cells, patient)
    regimens = is_regimen_sheet(cells, rows)
    clock = None
    if "TIME" in cells or "DATE" in cells:
        is_event = (rows.amount > 0) | rows.level.notna()
        rows["time"], clock = read_times(cells, is_event.to_numpy())
        blank = cells.empty("TIME" if "TIME" in cells else "DATE")
        cells.refuse(blank, "TIME", "no time. Add it, or remove the row.")
    elif not regimens:
        raise InputError(
            f"{cells.findings.source} has no TIME column. Add one, or name it with the reading option "
            "columns: {TIME: HEADER}."
        )

    units = {"TIME": "h"} if clock else {}
    if regimens:
        rows, units = doses_from_regimens(cells, rows, clock), {"TIME": "h", "II": "h"}
    else:
        rows["interval"] = np.nan_to_num(cells.numbers("II"))
        rows = _split_troughs_from_doses(cells, rows)
    _check_doses(cells, rows)
    _check_levels(cells, rows)
    rows = _in_order(cells, rows, by_time=clock == "dated")
    cells.findings.stop_at_problems()
    return _as_records(rows), rows.index.to_numpy(), units, clock == "dated"


def _read_rows(cells: Cells, patient: Integers) -> pd.DataFrame:
    level, censoring = cells.levels()
    placeholder = 1.0 if cells.options.log_dv else 0.0
    plain = {"amount": "AMT", "rate": "RATE", "duration": "DUR", "additional": "ADDL", "ignored": "MDV"}
    columns: dict[str, Any] = {name: np.nan_to_num(cells.numbers(role)) for name, role in plain.items()}
    columns |= {
        "steady": np.nan_to_num(cells.numbers("SS", YES_NO.get)),
        "compartment": np.nan_to_num(cells.numbers("CMT", _COMPARTMENTS.get)),
        "evid": cells.numbers("EVID"),
        "occasion": cells.covariate("OCC").values if "OCC" in cells else np.nan,
        "has_level": ~np.isnan(level) & (level != placeholder) & (columns["ignored"] == 0),
    }
    cells.refuse(~np.isin(columns["ignored"], (0, 1)), "MDV", "write 0 or 1.")
    extra = {
        "patient": patient,
        "line": cells.table.lines,
        "time": np.nan,
        "level": level,
        "censoring": censoring,
    }
    return pd.DataFrame(columns | extra, copy=False)


def _refuse(cells: Cells, rows: pd.DataFrame, wrong: pd.Series, role: str, message: str) -> None:
    cells.findings.refuse(rows.line.to_numpy()[np.asarray(wrong)], cells.table.headers.get(role, role), message)


def _split_troughs_from_doses(cells: Cells, rows: pd.DataFrame) -> pd.DataFrame:
    """Give every row its EVID. Without one, a dose and a level on one row are a trough and then the dose."""
    gives = (rows.amount != 0) | ((rows.steady > 0) & (rows.rate > 0))
    both = rows.evid.isna() & gives & rows.has_level
    implied = np.select([gives, rows.ignored == 1], [DOSE, OTHER], SAMPLE)
    rows = rows.assign(evid=np.where(rows.evid.isna(), implied, rows.evid.replace(_NLMIXR_DOSE, DOSE)))
    _refuse(
        cells,
        rows,
        ~rows.evid.isin(range(5)),
        "EVID",
        "write 0 (sample), 1 (dose), 2 (other), 3 or 4 (reset).",
    )
    dosing = rows.evid.isin((DOSE, RESET_AND_DOSE))
    no_dose = rows.evid.isin((SAMPLE, OTHER, RESET))
    _refuse(
        cells,
        rows,
        no_dose & (rows.amount > 0),
        "AMT",
        "a dose on a row whose EVID says none. Correct either.",
    )
    _refuse(cells, rows, dosing & cells.empty("AMT") & ~gives, "AMT", "a dose row without an amount. Add it.")

    note = cells.findings.note
    note(rows.line[both], "Rows with a dose and a level, read as a trough and then the dose")
    note(rows.line[(rows.evid != SAMPLE) & rows.has_level & ~both], "Levels left out, as EVID says no sample")
    note(rows.line[~dosing & (rows.ignored == 1) & (rows.level > 0)], "Levels left out, as MDV is 1")
    note(rows.line[dosing & ~gives], "Doses of 0, which give nothing")
    if not both.any():
        return rows
    troughs = rows[both].assign(evid=SAMPLE, amount=0.0, compartment=0.0)
    return pd.concat([troughs, rows]).sort_index(kind="stable")


def _check_doses(cells: Cells, rows: pd.DataFrame) -> None:
    for column, role in {"amount": "AMT", "duration": "DUR", "interval": "II"}.items():
        _refuse(
            cells,
            rows,
            rows[column] < 0,
            role,
            "negative. Correct it, or list the code in the option missing.",
        )
    whole = (rows.compartment % 1 == 0) & rows.compartment.between(0, 99)
    _refuse(cells, rows, ~whole, "CMT", "not a compartment. Write 1 (depot) or 2 (central).")

    doses = rows[rows.evid.isin((DOSE, RESET_AND_DOSE))]
    constant = (doses.steady > 0) & (doses.amount == 0) & (doses.rate > 0)
    recurs = (doses.additional > 0) | (doses.steady > 0)
    disagree = (doses.rate > 0) & (doses.duration > 0) & ~constant
    disagree &= ~np.isclose(
        doses.rate * doses.duration * _rate_times_duration_to_amount(cells), doses.amount, rtol=0.02
    )
    checks = [
        (
            doses.rate == -1,
            "RATE",
            "-1 (a modelled rate) is not supported. Give the rate, or -2 and DUR in the model.",
        ),
        (
            (doses.rate < 0) & ~doses.rate.isin((-1, MODEL_DURATION)),
            "RATE",
            "negative. Give the rate, 0 or -2.",
        ),
        (disagree, "DUR", "RATE times DUR is not AMT. Correct one of them, or give only one."),
        (
            (doses.rate > 0) & (doses.amount == 0) & ~constant,
            "AMT",
            "a RATE without an amount. Add the amount.",
        ),
        (~doses.steady.isin((0, 1, 2)), "SS", "write 0, 1 or 2."),
        (
            (doses.additional % 1 != 0) | (doses.additional < 0),
            "ADDL",
            "not a count. Write 0, 1, 2 and so on.",
        ),
        (
            doses.additional > MAX_ADDL,
            "ADDL",
            f"above the limit of {MAX_ADDL:,} doses from one record. Use SS 1.",
        ),
        (recurs & (doses.interval == 0) & ~constant, "II", "ADDL or SS without an interval. Give II."),
        (constant & (doses.additional > 0), "ADDL", "a constant infusion cannot repeat. Remove ADDL."),
        (
            (doses.interval > 0) & ("ADDL" not in cells and "SS" not in cells and "START" not in cells),
            "II",
            "an interval, but no ADDL or SS column to say how the dose repeats. Add one.",
        ),
    ]
    for wrong, role, message in checks:
        _refuse(cells, doses, wrong, role, message)


def _rate_times_duration_to_amount(cells: Cells) -> float:
    time, amount, rate, duration = (unit_of(cells.table.headers.get(n, "")) for n in ("TIME", "AMT", "RATE", "DUR"))
    mass, _, per = (rate or "").partition("/")
    per = per or time or "h"
    return (conversion(duration or time or per, per) or 1.0) * (conversion(mass, amount or mass) or 1.0)


def _check_levels(cells: Cells, rows: pd.DataFrame) -> None:
    _refuse(
        cells,
        rows,
        (rows.evid == SAMPLE) & (rows.ignored == 0) & (rows.level < 0),
        "DV",
        "a negative level. Is DV logged? Then give the reading option log_dv: true. "
        "If it is a code for a missing level, list it in the reading option missing.",
    )


def _in_order(cells: Cells, rows: pd.DataFrame, by_time: bool) -> pd.DataFrame:
    """Grouped by patient, with the rows marked at which the body is empty of drug."""
    if by_time:
        rows = rows.iloc[np.lexsort((rows.time, rows.patient))]
        # To the millisecond, which undoes the rounding of hours counted from 1970.
        elapsed = rows.time - rows.groupby("patient").time.transform("first").to_numpy()
        rows = rows.assign(time=np.round(elapsed.to_numpy() * 3600, 3) / 3600)
    elif not rows.patient.is_monotonic_increasing:
        rows = rows.sort_values("patient", kind="stable")

    resets = starts_of_runs(rows.patient.to_numpy()) | rows.evid.isin((RESET, RESET_AND_DOSE)).to_numpy()
    backward = ~resets & (rows.time.diff() < 0).to_numpy()
    new_occasion = (rows.occasion.ffill().diff().fillna(0) != 0).to_numpy()
    cells.findings.note(rows.line[backward & new_occasion], "Resets, where the clock restarts at a new OCC")
    _refuse(
        cells,
        rows,
        backward & ~new_occasion,
        "TIME",
        "earlier than the patient's row before. Sort the rows, or mark a restart with EVID 3 or 4 or a new OCC.",
    )
    return rows.assign(resets=resets | backward)


def _as_records(rows: pd.DataFrame) -> Records:
    records = np.zeros(len(rows), RECORD)
    is_sample = (rows.evid == SAMPLE).to_numpy()
    is_dose = (rows.evid.isin((DOSE, RESET_AND_DOSE)) & ((rows.amount > 0) | (rows.rate > 0))).to_numpy()
    measured = is_sample & (rows.ignored == 0).to_numpy()
    for name in ("time", "resets", "compartment", "patient", "line"):
        records[name] = rows[name].to_numpy()
    for name in ("amount", "rate", "duration", "interval", "steady", "additional"):
        records[name] = rows[name].to_numpy() * is_dose
    records["is_sample"], records["is_dose"] = is_sample, is_dose
    records["level"] = np.where(measured, rows.level, np.nan)
    records["censoring"] = rows.censoring.to_numpy() * measured
    return records
