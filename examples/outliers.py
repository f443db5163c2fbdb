"""A few mistyped targets mislead least squares, but not absolute loss. Writes outliers.png."""

import numpy as np
import pandas as pd
from matplotlib import pyplot

import subsetopt as so
from subsetopt import plots

rng = np.random.default_rng(0)
sensors = pd.DataFrame(rng.normal(size=(120, 12)), columns=[f"sensor {j}" for j in range(12)])
output = 20 + 3 * sensors["sensor 1"] - 2 * sensors["sensor 4"] + sensors["sensor 9"] + rng.normal(0, 0.5, 120)
output.iloc[:5] *= 10  # a slipped decimal point

figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
for loss, ax in zip(["squared", "absolute"], panels, strict=True):
    best = so.select(sensors, output, loss=loss, size=3)
    print(f"{loss} loss chooses {best.features} ({best.status})")
    plots.residuals(best, sensors, output, ax=ax).set_title(f"{loss} loss")
figure.savefig("outliers.png")
