"""Which rows of any table count, and whose they are."""

import re
import unicodedata

import numpy as np
import pandas as pd

from pkutils.arrays import Integers, Mask
from pkutils.data.cells import Cells
from pkutils.data.headers import key
from pkutils.errors import InputError, suggest


def rows_to_keep(cells: Cells) -> Mask:
    table, options, note = cells.table, cells.options, cells.findings.note
    keep = ~cells.empty(next(iter(table.headers)))
    if not keep.all():
        keep = ~np.logical_and.reduce([cells.empty(name) for name in table.headers])
    by_key = {key(header): name for name, header in table.headers.items()} | {key(n): n for n in table.headers}
    totals = cells.matches(
        "ID" if "ID" in cells else next(iter(table.headers)), ["total", "totals", "sum", "mean", "average"]
    )
    note(table.lines[totals], "Summary rows left out")
    keep &= ~totals
    if flag := next((name for name, header in table.headers.items() if header in ("C", "c")), None):
        remark = cells.matches(flag, ["C"])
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
    return keep


def read_patients(cells: Cells) -> tuple[Integers, pd.Index]:
    """Each row's patient number, and the IDs. They are whole numbers only if that changes none (007 stays)."""
    cells.refuse(cells.empty("ID"), "ID", "no patient. Write the ID on every row.")
    codes, found = pd.factorize(cells.table.cells["ID"], use_na_sentinel=False)
    texts = [unicodedata.normalize("NFC", str(value)).strip() for value in found.tolist()]
    numbers = [re.fullmatch(r"(0|[1-9]\d{0,17})(\.0*)?|\d\.\d{4,}E\+\d\d", text, re.ASCII) for text in texts]
    whole = all(number and (number[1] or float(number[0]).is_integer()) for number in numbers)
    names = [int(number[1] or float(number[0])) for number in numbers if number] if whole else texts
    merged, ids = pd.factorize(pd.Index(names))
    return merged[codes], ids
