"""Model files, the solver, estimation and simulation."""

from pkutils.kinetics.estimation import fit
from pkutils.kinetics.model import Model, read_model
from pkutils.kinetics.prediction import predict
from pkutils.kinetics.results import Fit
from pkutils.kinetics.simulation import simulate

__all__ = ["Fit", "Model", "fit", "predict", "read_model", "simulate"]
