# NONMEM 7.5.1's FOCE-I fit of the phenobarbital data, as the Pharmpy project distributes it.
# Each entry is the estimate and its standard error. Variances are given as SDs, and 1 + θ3 as the factor.
objective: 586.276
estimates:
  CL: [0.00469555, 0.000209967]
  V: [0.984258, 0.0268946]
  APGAR < 5 on V: [1.158920, 0.0837555]
  omega CL: [0.171321, 0.0391534]
  omega V: [0.167051, 0.0223761]
  proportional error: [0.115069, 0.00990666]
