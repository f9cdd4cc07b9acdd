# Figures published in Zhu, Hu, Xiao, Huang, Wen and Shang, Front. Pharmacol. 13:975855 (2022).
# Errors are of the label log(C)/log(max C). Table 5's settings are in pkutils/learning/learners.py.
patients: 927
levels: 2142
candidates:  # Table 4: MAE in the test folds, and the half-width of its 95% interval
  ETR: [0.060, 0.011]
  XGBR: [0.066, 0.011]
  RFR: [0.066, 0.008]
  BR: [0.071, 0.011]
  GBR: [0.071, 0.009]
  SVR: [0.076, 0.009]
  KNR: [0.086, 0.016]
  DTR: [0.086, 0.013]
  ABR: [0.086, 0.010]
  MLR: [2.767e+8, 5.208e+8]
features: [daily dose, sex, age, valproate, ALT, potassium, weight, monocytes, days on olanzapine]  # section 3.3
stack: {MAE: 0.064, R²: 0.5355, MSE: 0.0089, MRE: 0.13, IR: 0.634}  # section 3.4
overview:  # Table 3, under the simulated cohort's column names
  Olanzapine (ng/mL): 26.43 (2.00 to 127.31); 0% missing
  Age (years): 47 (12 to 94); 0% missing
  Weight (kg): 61 (26 to 121); 22% missing
  Daily dose (mg): 15 (1.25 to 30); 0% missing
  Days on olanzapine: 18 (0 to 483); 0% missing
  ALT (U/L): 18 (3 to 632); 48% missing
  Sodium (mmol/L): 140.3 (121 to 150); 49% missing
  Potassium (mmol/L): 3.99 (2.20 to 5.21); 49% missing
  Creatinine (µmol/L): 70 (28 to 203); 50% missing
  Monocytes (10⁹/L): 0.49 (0.07 to 2.07); 46% missing
  Valproate level (mg/L): 0 (0 to 150); 11% missing
  Sex: male 58%, female 42%
  Smoking: no 63%, unknown 23%, yes 14%
  Schizophrenia: no 53%, yes 47%
  Valproate: no 64%, yes 36%
