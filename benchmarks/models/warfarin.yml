# O'Reilly's single oral doses of warfarin. Assumed starting values.
compartments: 1
route: oral
units: {time: h, dose: mg, concentration: mg/L}
parameters:
  CL: {value: 0.13, omega: 0.3}
  V: {value: 8, omega: 0.2}
  KA: {value: 1, omega: 0.7}
  LAG: {value: 0.8, omega: 0.4}
effects:
  - {parameter: CL, covariate: WT, form: power, reference: 70, value: 0.75, fixed: true}
  - {parameter: V, covariate: WT, form: power, reference: 70, value: 1, fixed: true}
error: {additive: 0.3, proportional: 0.1}
