# Generates the simulated polymyxin B cohort. Values from Wang et al. (2020), with omega = sqrt(variance).
# The model that the book fits has no random effects, and scales with weight, which this one does not.
compartments: 2
route: iv
units: {time: h, dose: mg, concentration: mg/L}
parameters:
  CL: {value: 1.786, omega: 0.456}
  V: {value: 6.218, omega: 0.564}
  Q: {value: 13.518, omega: 1.228}
  V2: {value: 11.922, omega: 0.831}
effects:
  - {parameter: CL, covariate: CRCL, form: power, reference: 105.9, value: 0.362}
correlations:
  - {between: [V, CL], value: 0.713}
  - {between: [V, V2], value: 0.667}
  - {between: [CL, V2], value: 0.571}
error: {proportional: 0.110}
