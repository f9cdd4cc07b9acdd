# Generates the simulated olanzapine cohort. PK and effects from Zang et al. (2021), variability from
# Sun et al. (2021), with omega = sqrt(variance). One overall factor then sets the median level.
compartments: 1
route: oral
scale: 1000
units: {time: h, dose: mg, concentration: ng/mL}
parameters:
  CL: {value: 12.88, omega: 0.414}
  V: {value: 754, omega: 0.356}
  KA: 0.30
effects:
  - {parameter: CL, covariate: Sex, form: factor, level: male, value: 1.23}
  - {parameter: CL, covariate: Smoking, form: factor, level: yes, value: 1.23}
  - {parameter: CL, covariate: Valproate, form: factor, level: yes, value: 1.23}
  - {parameter: CL, covariate: Sertraline, form: factor, level: yes, value: 1.16}
  - {parameter: CL, covariate: Infection, form: factor, level: 1, value: 0.75}
  - {parameter: CL, covariate: Fluvoxamine, form: factor, level: yes, value: 0.70}
  - {parameter: CL, covariate: Perphenazine, form: factor, level: yes, value: 0.78}
error: {proportional: 0.214}
