# Remifentanil infusions: three compartments, with age and lean body mass. Assumed starting values.
# Sampling stopped at 0.1 ng/mL, so only slow patients have late levels. A pooled least-squares fit takes that
# for a very deep third compartment: it predicts these samples well, but its CL, Q3 and V3 are not the drug's.
compartments: 3
route: iv
units: {time: min, dose: µg, concentration: ng/mL}
parameters:
  CL: 2.5
  V: 5
  Q: 1.5
  V2: 8
  Q3: 0.08
  V3: 4
effects:
  - {parameter: CL, covariate: LBM, form: power, reference: 55, unit: kg, value: 0.75, fixed: true}
  - {parameter: V, covariate: LBM, form: power, reference: 55, unit: kg, value: 1, fixed: true}
  - {parameter: CL, covariate: AGE, form: exponential, reference: 40, value: -0.005}
  - {parameter: Q, covariate: AGE, form: exponential, reference: 40, value: -0.01}
  - {parameter: V2, covariate: AGE, form: exponential, reference: 40, value: -0.01}
