"""The one reader of event tables."""

from collections import Counter
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pkutils.arrays import Integers, Mask
from pkutils.data.builtin import DATASETS
from pkutils.data.cells import Cells
from pkutils.data.covariates import Covariate
from pkutils.data.events import Events, Source
from pkutils.data.findings import LEVELS_TABLE, Findings
from pkutils.data.headers import ALIASES, Naming, key, unit_of
from pkutils.data.merging import as_one
from pkutils.data.options import ReadOptions
from pkutils.data.records import read_records
from pkutils.data.row_filter import read_patients, rows_to_keep
from pkutils.data.schema import checking
from pkutils.data.tables import Table, frame_table, read_tables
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
        return _events(frame_table(source, Naming(settings), findings), settings, findings)
    if isinstance(source, str) and source in DATASETS:
        return _builtin(source, settings)
    if not isinstance(source, str | PathLike):
        raise InputError(f"Give a file, a DataFrame or a dataset's name to read, not {type(source).__name__}.")
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"There is no file '{source}', and no such built-in dataset. {suggest(source, DATASETS)}")
    return _from_files(path, settings, Findings(path.name))


def _from_files(path: Path, options: ReadOptions, findings: Findings) -> Events:
    tables = read_tables(path, Naming(options), findings)
    if options.levels:
        second = Findings(Path(options.levels).name)
        tables += read_tables(Path(options.levels).expanduser(), Naming(options), second)
        findings.notes += [replace(note, lines=note.lines + LEVELS_TABLE) for note in second.notes]
    return _events(as_one(tables, findings.source), options, findings)


def _builtin(name: str, options: ReadOptions) -> Events:
    dataset, findings = DATASETS[name], Findings(name)
    if options.covariates is None:
        options = options.model_copy(update={"covariates": dataset.covariates})
    loaded = dataset.load()
    if isinstance(loaded, Path):
        events = _from_files(loaded, options, findings)
    else:
        events = _events(frame_table(loaded, Naming(options), findings), options, findings)
    source = replace(events.source, kind=dataset.kind, drug=dataset.drug, credit=dataset.credit)
    return replace(events, source=source, units=dict(zip(("TIME", "AMT", "DV"), dataset.units, strict=True)))


def _events(table: Table, options: ReadOptions, findings: Findings) -> Events:
    if absent := [role for role in ("ID", "AMT", "DV") if role not in table.headers]:
        raise InputError(
            f"{findings.source} has no column for {' or '.join(absent)}. Its columns are "
            f"{', '.join(table.headers.values())}. Rename one, or name it with the reading option "
            f"columns: {{{absent[0]}: HEADER}}."
            + " If the levels are in a file of their own, give it as the reading option levels."
            * (absent == ["DV"])
        )
    cells = Cells(table, options, findings)
    # A filter can leave out the rows that settle the decimal mark, so the mark is settled first.
    keep = rows_to_keep(cells)
    cells.keep(keep & ~_other_endpoints(cells, keep))
    if cells.table.cells.empty:
        findings.stop_at_problems()
        raise InputError(f"{findings.source} has no rows to read below its header.")

    patient, ids = read_patients(cells)
    records, origin, implied_units, dated = read_records(cells, patient)
    roles = {name: header for name, header in table.headers.items() if name in ALIASES}
    stated = {role: unit_of(roles.get(role, "")) for role in ("TIME", "AMT", "DV", "RATE", "DUR", "II")}
    units = {role: unit for role, unit in stated.items() if unit} | implied_units
    source = Source(findings.source, table.kind, headers=roles, notes=tuple(findings.notes), dated=dated)
    events = Events(records, ids, _other_columns(cells, origin), options.covariates or (), units, source)
    for name in events.covariates:
        events.column(name)
    return events


def _other_endpoints(cells: Cells, keep: Mask) -> Mask:
    chosen = cells.options.endpoint
    if "DVID" not in cells:
        if chosen is not None:
            raise InputError(f"{cells.findings.source} has no DVID column to choose the endpoint by.")
        return np.zeros(len(keep), bool)
    observes = keep & ~cells.empty("DVID") & ~cells.empty("DV") & (cells.empty("AMT") | cells.matches("AMT", [0]))
    if "EVID" in cells:
        observes &= cells.matches("EVID", [0])
    codes, texts = cells.texts("DVID")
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
