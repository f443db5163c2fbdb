"""Figures reported by Park & Klabjan (2019) in the online supplement to arXiv 1701.07920, measured with CPLEX."""

import pandas as pd

BIG_M_RATIOS = pd.DataFrame(
    {
        "mean": [9.76, 6.14, 7.71, 7.75, 7.84],
        "median": [4.94, 6.12, 7.42, 7.60, 6.36],
        "sd": [16.1, 2.31, 1.97, 2, 8.03],
    },
    index=[20, 30, 40, 50, "all"],
)
"""Table OS 1, by m."""

FORMULATIONS = {
    "big M": {20: (1.4, 0.0, 2.6), 30: (33.6, 0.2, 3.2), 40: (61.7, 4.6, 6.0), 50: (62.6, 13.2, 6.6)},
    "logical": {20: (3.6, 0.0, 2.6), 30: (49.9, 1.0, 3.1), 40: (61.4, 9.0, 5.4), 50: (62.0, 18.7, 6.5)},
}
"""Table OS 2, by m: seconds, GAP_IP and GAP_sol in percent."""

SLACKS = [round(0.05 * k, 2) for k in range(1, 11)]
SIZES = list(range(2, 17, 2))

MRMR_MEANS = {
    "slack": pd.DataFrame(
        {
            "SD_mrmr": [4.1, 4.3, 4.5, 4.6, 4.6, 4.7, 4.7, 4.7, 4.7, 4.7],
            "GAP_mrmr %": [2.5, 5.7, 8.2, 10.5, 13.1, 13.8, 14.7, 15.6, 16.0, 16.7],
            "SD_sae": [3.0, 2.1, 1.8, 1.3, 0.9, 0.9, 0.7, 0.6, 0.6, 0.5],
            "GAP_sae %": [2.2, 1.4, 1.0, 0.8, 0.5, 0.5, 0.4, 0.3, 0.3, 0.3],
        },
        index=SLACKS,
    ),
    "p": pd.DataFrame(
        {
            "SD_mrmr": [0.5, 1.6, 3.1, 4.5, 5.9, 6.9, 7.0, 6.9],
            "GAP_mrmr %": [1.8, 9.8, 8.9, 12.3, 14.6, 15.0, 16.2, 14.8],
            "SD_sae": [0.4, 1.0, 0.9, 0.9, 1.6, 1.8, 1.7, 1.8],
            "GAP_sae %": [1.0, 1.8, 0.8, 0.6, 0.7, 0.5, 0.5, 0.4],
        },
        index=SIZES,
    ),
}
"""The margins of Figure OS 6."""
