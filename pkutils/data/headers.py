"""What a column's header means."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from unicodedata import normalize

from pkutils.data.options import ReadOptions
from pkutils.errors import InputError, suggest

# NONMEM's name for each role, and the names that other tools and people use for it.
ALIASES = {
    "ID": "subject subj subjid subjectid usubjid patient patientid pid",
    "TIME": "datetime clocktime",
    "DATE": "",
    "AMT": "amount dose",
    "DV": "conc concentration level out y obs observation",
    "RATE": "infusionrate",
    "DUR": "tinf duration infusionduration",
    "EVID": "",
    "MDV": "",
    "CMT": "",
    "II": "interval dosinginterval tau frequency freq",
    "ADDL": "",
    "SS": "steadystate",
    "CENS": "censored censoring",
    "LLOQ": "loq",
    "OCC": "occasion",
    "DVID": "ytype outeq obsid",
    "TAD": "timeafterdose timesincedose timesincelastdose",
    "START": "startdate starttime regimenstart",
}
_ROLES = {name: role for role, names in ALIASES.items() for name in [role.lower(), *names.split()]}
_BRACKETED_UNIT = re.compile(r"[(\[（]([^()\[\]]*)[)\]）]\s*$")


@lru_cache(maxsize=1024)
def key(header: str) -> str:
    """A header without its unit, letter case, spaces or punctuation.

    >>> key(" Patient ID"), key("#ID"), key("Conc (µg/L)")
    ('patientid', 'id', 'conc')
    """
    return re.sub(r"[\W_]", "", _BRACKETED_UNIT.sub("", normalize("NFKC", header))).casefold()


def unit_of(header: str) -> str | None:
    match = _BRACKETED_UNIT.search(header)
    return match[1].strip() if match else None


@dataclass(frozen=True)
class Naming:
    """How to know the header row of an event table, and what to call each column."""

    options: ReadOptions
    patient: str = "ID"  # the column that must stay text

    def count(self, cells: Iterable[str]) -> int:
        """How many different known columns these cells would name, were they a header."""
        known = _ROLES | {key(header): name for name, header in self.options.columns.items() if header}
        return len({known[key(cell)] for cell in cells if key(cell) in known})

    def assign(self, headers: list[str], source: str) -> dict[str, int]:
        return _assign_roles(headers, self.options.columns, source)

    def no_header(self, source: str, first_row: list[str]) -> InputError:
        return InputError(
            f"{source} has no header row that names ID, TIME, AMT and DV. Add one, or name the columns "
            "with the reading option columns: {ID: ..., TIME: ..., AMT: ..., DV: ...}."
        )


def _assign_roles(headers: list[str], renames: Mapping[str, str | None], source: str) -> dict[str, int]:
    """Each column's position, under its role's name if it has one, and else under its own."""
    keys = [key(header) for header in headers]
    named: dict[str, int] = {}
    renames = {(name.upper() if name.upper() in ALIASES else name): to for name, to in renames.items()}
    for name, header in renames.items():
        if header is None:
            continue
        if key(header) not in keys:
            raise InputError(f"{source} has no column '{header}' to read as {name}. {suggest(header, headers)}")
        named[name] = headers.index(header) if header in headers else keys.index(key(header))

    for role in [role for role in ALIASES if role not in renames]:
        matches = [i for i, k in enumerate(keys) if _ROLES.get(k) == role and i not in named.values()]
        matches = [i for i in matches if keys[i] == role.lower()] or matches
        if len(matches) > 1:
            rivals = " and ".join(f"'{headers[i]}'" for i in matches)
            raise InputError(
                f"{source}: the columns {rivals} could each be {role}. Rename one, or choose with "
                f"the reading option columns: {{{role}: {headers[matches[0]]}}}."
            )
        if matches:
            named[role] = matches[0]

    taken = {key(name) for name in renames}
    for position, header in enumerate(headers):
        if position not in named.values() and keys[position] and keys[position] not in taken:
            # A repeated header keeps both columns, so that using either one can be refused.
            named[header + " " * headers[:position].count(header)] = position
    return named
