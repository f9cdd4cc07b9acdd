# One oral dose of theophylline. Round starting values.
compartments: 1
route: oral
units: {time: h, dose: mg, concentration: mg/L}
parameters:
  CL: 2.7
  V: 30
  KA: 1.5
