"""Times as people record them: numbers, clock times, date-times, or a date beside a clock time."""

import re
import warnings

import numpy as np
import pandas as pd

from pkutils.arrays import Floats, Mask
from pkutils.data.cells import Cells

_CLOCK = r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d*)?))?"
_DAY_AND_MONTH = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})\b"
_DATE = r"\d[./-]\d+[./-]\d|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_ZONE = r"(?i):\d\d(?:\.\d+)?\s*(?:z|utc|[+-]\d\d:?\d\d)$"


def read_times(cells: Cells, needs_time_of_day: Mask) -> tuple[Floats, str | None]:
    """The times, and their kind: "dated" or "clock" (both in hours), or None for plain numbers."""
    names = [name for name in ("DATE", "TIME") if name in cells]
    if "TIME" in cells and cells.is_numeric("TIME"):
        times = cells.numbers("TIME")
        if "date" in cells.table.headers["TIME"].lower():
            cells.refuse(times > 0, "TIME", "a number where a date is meant. Format the cells as date and time.")
        return times, None
    last = _texts(cells, names[-1])
    if last.str.contains(_DATE).any():
        return read_date_times(cells, names[-1], needs_time_of_day), "dated"
    if not last.str.contains(":").any():
        return cells.numbers(names[-1]), None
    if len(names) == 1:
        return cells.numbers(names[0], _clock_hours), "clock"
    dates = _texts(cells, "DATE").str.replace(r"[ T]00:00:00$", "", regex=True)
    if dates.str.fullmatch(r"\d{1,4}").all():  # NONMEM's study days
        return 24 * cells.numbers("DATE") + cells.numbers("TIME", _clock_hours), "dated"
    return _hours(cells, "DATE", (dates + " " + last).str.strip(), needs_time_of_day), "dated"


def read_date_times(cells: Cells, name: str, needs_time_of_day: Mask) -> Floats:
    """Hours since 1970, from a column of date-times."""
    texts = _texts(cells, name)
    if texts[texts != ""].str.endswith("00:00:00").all():  # how workbooks and DataFrames hold bare dates
        texts = texts.str.removesuffix("00:00:00").str.strip(" T")
    return _hours(cells, name, texts, needs_time_of_day)


def _texts(cells: Cells, name: str) -> pd.Series:
    return cells.table.cells[name].astype(str).str.strip().mask(cells.empty(name), "")


def _clock_hours(text: str) -> float | None:
    clock = re.fullmatch(_CLOCK, text)
    return int(clock[1]) + int(clock[2]) / 60 + float(clock[3] or 0) / 3600 if clock else None


def _hours(cells: Cells, name: str, texts: pd.Series, needs_time_of_day: Mask) -> Floats:
    filled = (texts != "").to_numpy()
    cells.refuse(
        filled & needs_time_of_day & ~texts.str.contains(r"(?i)\d:\d\d|\d\s*[ap]m").to_numpy(),
        name,
        "a date without a time of day. Add the time: midnight is not assumed.",
    )
    zoned = texts.str.contains(_ZONE).to_numpy()
    cells.refuse(filled & ~zoned & zoned.any(), name, "no time zone, where other rows have one. Add it.")
    first, second, year = (part for _, part in texts.str.extract(_DAY_AND_MONTH).items())
    if first.notna().any():
        day, month = (first, second) if _is_day_first(cells, name, first, second) else (second, first)
        iso = year.where(year.str.len() == 4, "20" + year) + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)
        texts = (iso + texts.str.replace(_DAY_AND_MONTH, "", regex=True)).fillna(texts)
    with warnings.catch_warnings(action="ignore"):
        moments = pd.to_datetime(texts.where(texts.str.contains(_DATE)), format="mixed", utc=True, errors="coerce")
    unread = filled & moments.isna().to_numpy()
    example = texts[unread].iloc[0] if unread.any() else ""
    cells.refuse(unread, name, f"'{example:.40}' is not a date and time. Write it as 2024-03-25 08:00.")
    return ((moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(hours=1)).to_numpy(float, na_value=np.nan)


def _is_day_first(cells: Cells, name: str, first: pd.Series, second: pd.Series) -> bool:
    day_first, month_first = (first.astype(float) > 12).any(), (second.astype(float) > 12).any()
    chosen = cells.options.dayfirst
    if chosen is None:
        chosen = bool(day_first)
        cells.refuse(
            (first.notna() & (first != second)).to_numpy() & (not day_first and not month_first),
            name,
            "the dates could be day/month or month/day. Say which with the reading option dayfirst: true or false.",
        )
    month = (second if chosen else first).astype(float)
    cells.refuse((month > 12).to_numpy(), name, "a month above 12. Write day and month in one order throughout.")
    return chosen
