# Wendling et al.'s infusions of mavoglurant. Assumed starting values.
compartments: 2
route: iv
scale: 1000
units: {time: h, dose: mg, concentration: ng/mL}
parameters:
  CL: {value: 35, omega: 0.3}
  V: {value: 50, omega: 0.3}
  Q: {value: 35, omega: 0.3}
  V2: {value: 100, omega: 0.3}
effects:
  - {parameter: CL, covariate: WT, form: power, reference: 80, value: 0.5}
  - {parameter: V, covariate: WT, form: power, reference: 80, value: 0.5}
  - {parameter: V2, covariate: WT, form: power, reference: 80, value: 1}
error: {log: 0.25}
