"""Random models and dosing records for property tests."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st


def generator(p):
    """The rate matrix of depot, central and two peripheral amounts, then the two infusion rates."""
    k = np.zeros((6, 6))
    flows = [(0, 1, p.get("KA", 0))]
    for side, q, v in ((2, "Q", "V2"), (3, "Q3", "V3")):
        if q in p:
            flows += [(1, side, p[q] / p["V"]), (side, 1, p[q] / p[v])]
    for source, sink, rate in flows:
        k[source, source] -= rate
        k[sink, source] += rate
    k[1, 1] -= p["CL"] / p["V"]
    k[0, 4] = k[1, 5] = 1
    return k


def logarithmic(low, high):
    return st.floats(np.log(low), np.log(high)).map(np.exp).map(float)


@st.composite
def systems(draw):
    """Any structure, with rates that often coincide, exactly or nearly."""
    compartments, route = draw(st.integers(1, 3)), draw(st.sampled_from(["iv", "oral"]))
    names = ["CL", "V", "Q", "V2", "Q3", "V3"][: 2 * compartments]
    p = {name: draw(logarithmic(2, 200) if name[0] == "V" else logarithmic(0.1, 50)) for name in names}
    nearly = 1 + draw(st.sampled_from([0, 1e-14, 1e-10, -1e-7, 1e-4, 1e-2]))
    if compartments == 3 and draw(st.booleans()):
        p["Q3"] = p["Q"] / p["V2"] * p["V3"] * nearly
    if route == "oral":
        rates = -np.linalg.eigvals(generator(p)[1 : compartments + 1, 1 : compartments + 1]).real
        p["KA"] = draw(st.sampled_from(list(rates * nearly)) | logarithmic(0.02, 10))
    p |= {"LAG": draw(st.sampled_from([0, 0.37, 15.13])), "F": draw(logarithmic(0.2, 2))}
    return compartments, route, p | {"C0": draw(st.sampled_from([0, 0.3]))}


@st.composite
def dose_records(draw, route):
    doses = []
    for time in sorted(draw(st.lists(st.integers(0, 48), min_size=1, max_size=3))):
        rate, duration = draw(st.sampled_from([(0, 0), (0, 0), (70.0, 0), (4.1, 0), (0, 1.5), (0, 30.0)]))
        steady = draw(st.sampled_from([0, 2] if doses else [0, 1]))
        cmt = draw(st.sampled_from([1, 2])) if route == "oral" else 1
        row = {"TIME": time, "AMT": 100.0, "RATE": rate, "DUR": duration, "CMT": cmt, "SS": steady}
        doses.append(row | {"II": draw(st.sampled_from([6, 12])), "ADDL": draw(st.integers(0, 3)), "EVID": 1})
    return doses


def table(doses, times):
    rows = pd.DataFrame([*doses, *({"TIME": time, "EVID": 0} for time in times)])
    return rows.sort_values("TIME", kind="stable").assign(ID=1, DV=np.nan)


TIMES = [0.0471, 1.2345, 7.7771, 25.0312, 49.5557, 90.1234]
