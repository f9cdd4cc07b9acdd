"""The one reader of event tables."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pkutils.arrays import Integers, Mask
from pkutils.data.builtin import DATASETS
from pkutils.data.cells import Cells, distinct_texts
from pkutils.data.covariates import Covariate
from pkutils.data.events import Events, Source
from pkutils.data.findings import Findings
from pkutils.data.headers import ALIASES, key, unit_of
from pkutils.data.options import ReadOptions
from pkutils.data.records import read_records
from pkutils.data.schema import checking
from pkutils.data.tables import Table, frame_table, read_table
from pkutils.errors import InputError, suggest

EventSource: TypeAlias = Events | pd.DataFrame | str | PathLike[str]


def read_events(source: EventSource, **options: Any) -> Events:
    """Read and check dosing records from a file, a DataFrame or a built-in dataset's name.

    The options are the fields of `ReadOptions`. Bad input raises an `InputError` that lists every problem.

    >>> read_events("phenobarbital")
    <Events phenobarbital (measured): 59 patients, 589 doses, 155 levels>
    """
    if isinstance(source, Events) and not options:
        return source
    with checking("The reading options"):
        settings = ReadOptions(**options)
    if isinstance(source, pd.DataFrame):
        findings = Findings("The table")
        return _events(frame_table(source, settings, findings), settings, findings)
    if isinstance(source, str) and source in DATASETS:
        return _builtin(source, settings)
    if not isinstance(source, str | PathLike):
        raise InputError(f"Give a file, a DataFrame or a dataset's name to read, not {type(source).__name__}.")
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"There is no file '{source}', and no such built-in dataset. {suggest(source, DATASETS)}")
    findings = Findings(path.name)
    return _events(read_table(path, settings, findings), settings, findings)


def _builtin(name: str, options: ReadOptions) -> Events:
    dataset, findings = DATASETS[name], Findings(name)
    if options.covariates is None:
        options = options.model_copy(update={"covariates": dataset.covariates})
    loaded = dataset.load()
    table = (
        read_table(loaded, options, findings) if isinstance(loaded, Path) else frame_table(loaded, options, findings)
    )
    events = _events(table, options, findings)
    source = replace(events.source, kind=dataset.kind, drug=dataset.drug, credit=dataset.credit)
    return replace(events, source=source, units=dict(zip(("TIME", "AMT", "DV"), dataset.units, strict=True)))


def _events(table: Table, options: ReadOptions, findings: Findings) -> Events:
    if absent := [role for role in ("ID", "AMT", "DV") if role not in table.headers]:
        raise InputError(
            f"{findings.source} has no column for {' or '.join(absent)}. Its columns are "
            f"{', '.join(table.headers.values())}. Rename one, or name it with the reading option "
            f"columns: {{{absent[0]}: HEADER}}."
        )
    cells = Cells(table, options, findings)
    # A filter can leave out the rows that settle the decimal mark, so the mark is settled first.
    cells.table = replace(table, cells=table.cells[_rows_to_keep(cells)])
    if cells.table.cells.empty:
        findings.stop_at_problems()
        raise InputError(f"{findings.source} has no rows to read below its header.")

    patient, ids = _patients(cells)
    records, origin, implied_units, dated = read_records(cells, patient)
    roles = {name: header for name, header in table.headers.items() if name in ALIASES}
    stated = {role: unit_of(roles.get(role, "")) for role in ("TIME", "AMT", "DV", "RATE", "DUR", "II")}
    units = {role: unit for role, unit in stated.items() if unit} | implied_units
    kind: Any = "simulated" if re.search(r"^#\s*simulated\b", table.preamble, re.I | re.M) else "supplied"
    source = Source(findings.source, kind, headers=roles, notes=tuple(findings.notes), dated=dated)
    events = Events(records, ids, _other_columns(cells, origin), options.covariates or (), units, source)
    for name in events.covariates:
        events.column(name)
    return events


def _rows_to_keep(cells: Cells) -> Mask:
    table, options, note = cells.table, cells.options, cells.findings.note
    keep = ~cells.empty("ID")
    if not keep.all():
        keep = ~np.logical_and.reduce([cells.empty(name) for name in table.headers])
    by_key = {key(header): name for name, header in table.headers.items()} | {key(n): n for n in table.headers}
    totals = cells.matches("ID", ["total", "totals", "sum", "mean", "average"])
    note(table.lines[totals], "Summary rows left out")
    keep &= ~totals
    if "c" in by_key:
        remark = cells.matches(by_key["c"], ["C"])
        note(table.lines[remark], "Comment rows left out")
        keep &= ~remark
    for column, wanted in options.where.items():
        if key(column) not in by_key:
            raise InputError(
                f"{cells.findings.source} has no column '{column}' to filter by. {suggest(column, table.headers)}"
            )
        other = keep & ~cells.matches(by_key[key(column)], wanted)
        note(table.lines[other], f"Rows left out by the filter on {column}")
        keep &= ~other
    return keep & ~_other_endpoints(cells, keep)


def _other_endpoints(cells: Cells, keep: Mask) -> Mask:
    chosen = cells.options.endpoint
    if "DVID" not in cells:
        if chosen is not None:
            raise InputError(f"{cells.findings.source} has no DVID column to choose the endpoint by.")
        return np.zeros(len(keep), bool)
    observes = keep & ~cells.empty("DVID") & ~cells.empty("DV") & (cells.empty("AMT") | cells.matches("AMT", [0]))
    if "EVID" in cells:
        observes &= cells.matches("EVID", [0])
    codes, texts = distinct_texts(cells.table.cells["DVID"])
    found = [texts[code] for code in np.unique(codes[observes])]
    wanted = observes & cells.matches("DVID", [] if chosen is None else [chosen])
    if wanted.any():
        cells.findings.note(cells.table.lines[observes & ~wanted], "Rows of other endpoints left out")
        return observes & ~wanted
    if len(found) > 1 or chosen is not None:
        raise InputError(
            f"{cells.findings.source}, column {cells.table.headers['DVID']}: the endpoints are {', '.join(found)}. "
            "Choose the drug's concentration among them with the reading option endpoint."
        )
    return wanted


def _patients(cells: Cells) -> tuple[Integers, pd.Index]:
    """Each row's patient number, and the IDs. They are whole numbers only if that changes none (007 stays)."""
    cells.refuse(cells.empty("ID"), "ID", "no patient. Write the ID on every row.")
    codes, found = pd.factorize(cells.table.cells["ID"], use_na_sentinel=False)
    texts = [unicodedata.normalize("NFC", str(value)).strip() for value in found.tolist()]
    numbers = [re.fullmatch(r"(0|[1-9]\d{0,17})(\.0*)?|\d\.\d{4,}E\+\d\d", text, re.ASCII) for text in texts]
    whole = all(number and (number[1] or float(number[0]).is_integer()) for number in numbers)
    names = [int(number[1] or float(number[0])) for number in numbers if number] if whole else texts
    merged, ids = pd.factorize(pd.Index(names))
    return merged[codes], ids


def _other_columns(cells: Cells, origin: Integers) -> dict[str, Covariate]:
    names = [name for name in cells.table.headers if name not in ALIASES or name == "OCC"]
    uses = Counter(key(name) for name in names)
    columns = {}
    for name in names:
        column = cells.covariate(name)
        twice = f"{cells.findings.source} has more than one column '{name.strip()}'. Rename all but one."
        problem = twice if uses[key(name)] > 1 else column.problem
        columns[key(name)] = replace(column, values=column.values[origin], problem=problem)
    return columns
