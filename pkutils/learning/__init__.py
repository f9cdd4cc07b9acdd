"""What is learned from data on top of a PK model: the bounded correction and its benchmark."""

from pkutils.learning.baseline import Baseline, Rows
from pkutils.learning.correction import BoundedCorrection
from pkutils.learning.stumps import BoostedStumps

__all__ = ["Baseline", "BoostedStumps", "BoundedCorrection", "Rows"]
