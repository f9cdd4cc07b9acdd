# The propofol studies that Eleveld et al. (2018) pooled. Assumed starting values.
compartments: 3
route: iv
units: {time: min, dose: mg, concentration: mg/L}
parameters:
  CL: {value: 1.8, omega: 0.3}
  V: {value: 8, omega: 0.5}
  Q: {value: 1.5, omega: 0.4}
  V2: {value: 25, omega: 0.5}
  Q3: {value: 0.8, omega: 0.4}
  V3: {value: 200, omega: 0.5}
effects:
  - {parameter: CL, covariate: WGT, form: power, reference: 70, value: 0.75}
  - {parameter: Q, covariate: WGT, form: power, reference: 70, value: 0.75, fixed: true}
  - {parameter: Q3, covariate: WGT, form: power, reference: 70, value: 0.75, fixed: true}
  - {parameter: V, covariate: WGT, form: power, reference: 70, value: 0.5}
  - {parameter: V2, covariate: WGT, form: power, reference: 70, value: 1, fixed: true}
  - {parameter: V3, covariate: WGT, form: power, reference: 70, value: 1, fixed: true}
  - {parameter: CL, covariate: AGE, form: exponential, reference: 35, value: -0.003}
  - {parameter: V2, covariate: AGE, form: exponential, reference: 35, value: -0.01}
  - {parameter: CL, covariate: PMA, form: factor, below: 1, value: 0.5}
error: {log: 0.25}
