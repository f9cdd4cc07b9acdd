# Figures published in "Evaluation and Benchmarking of a Bounded Data-Driven Correction for Compartmental
# Pharmacokinetic Models". Rows of `metrics` and `sd` are RMSE, MAE, MedAE, correlation and LogRMSE.
polymyxin_b:
  patients: 40
  levels: 230
  metrics:  # Table 1
    mechanistic: [2.432, 1.879, 1.536, 0.712, 0.482]
    unconstrained: [3.032, 2.181, 1.661, 0.600, 0.563]
    constrained: [2.516, 1.943, 1.599, 0.695, 0.499]
    boosted: [2.707, 2.074, 1.684, 0.679, 0.517]
  sd:
    mechanistic: [0.040, 0.036, 0.028, 0.011, 0.013]
    unconstrained: [0.423, 0.225, 0.170, 0.066, 0.072]
    constrained: [0.060, 0.070, 0.107, 0.017, 0.015]
    boosted: [0.214, 0.139, 0.108, 0.019, 0.027]
  paired:  # Table A1
    unconstrained: {median: -0.120, median_interval: [-0.263, -0.020], mean: -0.324, mean_interval: [-0.651, -0.069], p: 0.007, rank_biserial: -0.483, improved: 13}
    constrained: {median: -0.080, median_interval: [-0.203, 0.040], mean: -0.066, mean_interval: [-0.160, 0.031], p: 0.106, rank_biserial: -0.295, improved: 16}
    boosted: {median: -0.084, median_interval: [-0.206, 0.089], mean: -0.209, mean_interval: [-0.418, -0.030], p: 0.146, rank_biserial: -0.266, improved: 18}
  alphas: {0.10: 20, 0.15: 5, 0.25: 0, 0.35: 0}  # Table 4
  sensitivity:  # Table 5, by the change in percent: mechanistic, hybrid
    CL: {10: [0.0598, 0.0449], -10: [0.0693, 0.0502]}
    Q: {10: [0.0128, 0.0092], -10: [0.0144, 0.0103]}
    V: {10: [0.0293, 0.0214], -10: [0.0344, 0.0254]}
  seconds:  # section 3.4: mean, SD
    Mechanistic prediction: [0.40285, 0.00300]
    Target transformation and bound: [0.000532, 0.000378]
    Whole hybrid step: [0.00555, 0.00305]
    Mechanistic fit and prediction: [75.078, 0.168]
linezolid:
  patients: 48
  levels: 196
  metrics:  # Table 2
    mechanistic: [3.876, 2.767, 1.785, 0.647, 0.569]
    unconstrained: [4.272, 2.937, 1.839, 0.588, 0.587]
    constrained: [3.937, 2.782, 1.908, 0.615, 0.582]
    boosted: [3.755, 2.683, 1.847, 0.673, 0.550]
  sd:
    mechanistic: [0.027, 0.019, 0.052, 0.008, 0.003]
    unconstrained: [0.581, 0.234, 0.040, 0.039, 0.018]
    constrained: [0.055, 0.054, 0.073, 0.011, 0.008]
    boosted: [0.093, 0.051, 0.071, 0.019, 0.008]
  paired:  # Table A2
    unconstrained: {median: -0.002, median_interval: [-0.097, 0.085], mean: -0.102, mean_interval: [-0.228, 0.009], p: 0.401, rank_biserial: -0.141, improved: 24}
    constrained: {median: 0.018, median_interval: [-0.072, 0.070], mean: -0.004, mean_interval: [-0.098, 0.085], p: 0.867, rank_biserial: 0.029, improved: 26}
    boosted: {median: -0.008, median_interval: [-0.047, 0.091], mean: 0.039, mean_interval: [-0.079, 0.153], p: 0.467, rank_biserial: 0.122, improved: 23}
  alphas: {0.10: 7, 0.15: 12, 0.25: 6, 0.35: 0}  # Table 4
tacrolimus:
  patients: 58  # from Quintairos et al. (2021); the paper counts only occasions
  levels: 1102
  occasions: 471
  metrics:  # Table 3
    mechanistic: [2.3057, 2.2341, 2.2566, 0.4631, 1.9712]
    constrained: [2.0422, 1.9557, 1.9882, 0.4632, 1.5491]
