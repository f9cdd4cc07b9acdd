# Generates the simulated linezolid cohort. Disposition and error from Tian et al. (2025), absorption from
# Abe et al. (2009). Assumed: that V is proportional to weight, and that the whole dose is absorbed.
# The model that the book fits has no random effects and no effect of kidney function.
compartments: 1
route: oral
units: {time: h, dose: mg, concentration: mg/L}
parameters:
  CL: {value: 1.91, omega: 0.330}
  V: {value: 10.5, omega: 0.823}
  KA: {value: 0.58, omega: 0.385}
effects:
  - {parameter: CL, covariate: WT, form: power, reference: 12.5, value: 0.696}
  - {parameter: CL, covariate: EGFR, form: power, reference: 190.1, value: 0.291}
  - {parameter: V, covariate: WT, form: power, reference: 12.5, value: 1}
error: {log: 0.262}
