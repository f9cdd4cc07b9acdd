# Generates the simulated tacrolimus cohort. Values at 70 kg from Quintairos et al. (2021).
# Assumed: the usual weight exponents. The model that the book fits has no random effects.
compartments: 2
route: oral
scale: 1000
units: {time: h, dose: mg, concentration: ng/mL}
parameters:
  CL: {value: 16.5, omega: 0.576}
  V: {value: 311, omega: 0.556}
  Q: {value: 20.5, omega: 0.689}
  V2: 56300
  KA: 3.08
  LAG: 0.295
effects:
  - {parameter: CL, covariate: WT, form: power, reference: 70, value: 0.75}
  - {parameter: Q, covariate: WT, form: power, reference: 70, value: 0.75}
  - {parameter: V, covariate: WT, form: power, reference: 70, value: 1}
  - {parameter: V2, covariate: WT, form: power, reference: 70, value: 1}
error: {log: 0.366}
