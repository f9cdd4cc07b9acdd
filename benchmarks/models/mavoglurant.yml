# Wendling et al.'s infusions of mavoglurant. Assumed starting values.
compartments: 3
route: iv
scale: 1000
units: {time: h, dose: mg, concentration: ng/mL}
parameters:
  CL: {value: 30, omega: 0.3, iov: 0.1}
  V: {value: 50, omega: 0.3, iov: 0.1}
  Q: {value: 35, omega: 0.3}
  V2: {value: 100, omega: 0.3}
  Q3: {value: 8, omega: 0.3}
  V3: {value: 80, omega: 0.3}
effects:
  - {parameter: CL, covariate: WT, form: power, reference: 80, value: 0.5}
  - {parameter: V, covariate: WT, form: power, reference: 80, value: 0.5}
  - {parameter: V2, covariate: WT, form: power, reference: 80, value: 1}
correlations:
  - {between: [CL, V], value: 0.2}
  - {between: [CL, Q], value: 0.2}
  - {between: [CL, V2], value: 0.2}
  - {between: [V, Q], value: 0.2}
  - {between: [V, V2], value: 0.2}
  - {between: [Q, V2], value: 0.2}
error: {log: 0.25}
