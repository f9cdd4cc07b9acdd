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
  - {parameter: CL, covariate: NOADD1ADD2, form: factor, level: 2, value: 0.9}
  - {parameter: V, covariate: A1V2, form: factor, level: 2, value: 1.3}
correlations:
  - {between: [CL, V], value: 0.2}
  - {between: [CL, Q], value: 0.2}
  - {between: [CL, V2], value: 0.2}
  - {between: [CL, Q3], value: 0.2}
  - {between: [CL, V3], value: 0.2}
  - {between: [V, Q], value: 0.2}
  - {between: [V, V2], value: 0.2}
  - {between: [V, Q3], value: 0.2}
  - {between: [V, V3], value: 0.2}
  - {between: [Q, V2], value: 0.2}
  - {between: [Q, Q3], value: 0.2}
  - {between: [Q, V3], value: 0.2}
  - {between: [V2, Q3], value: 0.2}
  - {between: [V2, V3], value: 0.2}
  - {between: [Q3, V3], value: 0.2}
error: {log: 0.25}
