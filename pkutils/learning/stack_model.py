"""A fitted stack with its preprocessing and interval: it predicts new rows, and saves without pickle."""

import json
import zipfile
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pkutils.arrays import Floats
from pkutils.data.feature_table import TableSource, read_rows
from pkutils.errors import InputError
from pkutils.learning.forest import Forest
from pkutils.learning.portable import KINDS, arrays_of
from pkutils.learning.preprocessing import Feature, Preprocessor
from pkutils.learning.stack import WeightedSum

FORMAT = 1
_MAX_UNPACKED_MB = 2000


@dataclass(frozen=True, eq=False, repr=False)
class StackModel:
    preprocessor: Preprocessor
    stack: WeightedSum  # predicts ln(level) from scaled features
    half_width: float  # of the conformal interval, on that scale
    coverage: float
    target: str
    dose: str | None = None  # the column of the current dose
    simulated: bool = False
    learner_weights: dict[str, float] | None = None

    def __repr__(self) -> str:
        return f"<StackModel of {self.target} from {len(self.features)} features{', simulated' * self.simulated}>"

    @property
    def features(self) -> list[Feature]:
        return self.preprocessor.features_

    def levels(self, frame: pd.DataFrame) -> Floats:
        """Predictions for rows that have been read already."""
        return np.exp(self.stack.predict(self.preprocessor.transform(frame)))

    def predict(self, rows: TableSource, new_dose: ArrayLike | None = None, **reading: Any) -> pd.DataFrame:
        """PRED, LOWER and UPPER for each row of a file or DataFrame, in the target's unit.

        With `new_dose`, the level expected at that dose: the prediction at the current dose times the
        ratio of the two, as linear kinetics has it. The trees are never asked about a dose not given.
        """
        numbers = [feature.column for feature in self.features if not feature.labels]
        texts = list(dict.fromkeys(feature.column for feature in self.features if feature.labels))
        if new_dose is not None and self.dose is None:
            raise InputError("This model was fitted without a dose column, so it cannot scale to a new dose.")
        needs_dose = [self.dose] if new_dose is not None and self.dose and self.dose not in numbers else []
        frame = read_rows(rows, numbers + needs_dose, texts, **reading)
        predicted = self.levels(frame)
        if new_dose is not None:
            current, wanted = frame[self.dose].to_numpy(), np.asarray(new_dose, float)
            if not ((current > 0).all() and (wanted > 0).all() and wanted.size in (1, len(frame))):
                raise InputError(f"A change of dose needs a positive '{self.dose}' and new dose for every row.")
            predicted = predicted * wanted / current
        band = np.exp([0, -self.half_width, self.half_width])
        return pd.DataFrame(np.outer(predicted, band), frame.index, ["PRED", "LOWER", "UPPER"])

    def save(self, file: str | PathLike[str] | IO[bytes]) -> None:
        """Write a zip of plain arrays. It holds the training rows' features, so treat it as patient data."""
        if foreign := [type(part).__name__ for part in self.stack.parts if type(part) not in KINDS.values()]:
            raise InputError(f"A stack with a {foreign[0]} cannot be saved without pickle. Use the ten candidates.")
        about = {name: getattr(self, name) for name in _DESCRIBED} | {
            "format": FORMAT,
            "features": self.features,
            "intercept": self.stack.intercept,
            "weights": list(self.stack.weights),
            "kinds": [type(part).__name__ for part in self.stack.parts],
        }
        arrays: dict[str, Any] = {
            "about": np.frombuffer(json.dumps(about).encode(), np.uint8),
            "rows": self.preprocessor.encoded_,
        }
        for position, part in enumerate(self.stack.parts):
            arrays |= {f"{position}.{name}": array for name, array in arrays_of(part).items()}
        with zipfile.ZipFile(file, "w") as archive:  # np.savez would stamp the time, and add a suffix to the name
            for name, array in arrays.items():
                entry = zipfile.ZipInfo(f"{name}.npy")
                entry.compress_type = zipfile.ZIP_DEFLATED
                with archive.open(entry, "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


_DESCRIBED = ("half_width", "coverage", "target", "dose", "simulated", "learner_weights")


def read_stack(path: str | PathLike[str]) -> StackModel:
    """Open a saved stack. The file holds only numbers and text, so opening it runs no code."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_UNPACKED_MB * 1e6:
                raise InputError(f"{Path(path).name} unpacks to more than the limit of {_MAX_UNPACKED_MB} MB.")
        with np.load(path, allow_pickle=False) as saved:
            return _from_arrays(dict(saved))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, IndexError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a saved stack, or is damaged ({error}).") from None


def _from_arrays(saved: dict[str, Any]) -> StackModel:
    about = json.loads(saved["about"].tobytes())
    if about["format"] != FORMAT:
        raise InputError(f"This release reads stacks of format {FORMAT}, not {about['format']}. Upgrade pkbook.")
    preprocessor = Preprocessor([Feature(column, tuple(labels)) for column, labels in about["features"]])
    preprocessor.features_ = list(preprocessor.features or ())
    width, parts = len(preprocessor.features_), []
    for position, kind in enumerate(about["kinds"]):
        own = {name.partition(".")[2]: array for name, array in saved.items() if name.startswith(f"{position}.")}
        parts.append(KINDS[kind](**own))
        if isinstance(parts[-1], Forest):
            parts[-1].check(width)
    stack = WeightedSum(about["intercept"], parts, about["weights"])
    stack.predict(np.zeros((1, width)))
    return StackModel(preprocessor.fit_encoded(saved["rows"]), stack, **{name: about[name] for name in _DESCRIBED})
