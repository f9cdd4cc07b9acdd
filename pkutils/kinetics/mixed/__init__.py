"""Mixed effects: a patient's own parameters, the FOCE-I objective, and its fit."""
