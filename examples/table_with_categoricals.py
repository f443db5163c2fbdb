"""Which facts about a flat explain its rent? A table with text columns and missing values, from choice to report.

The data is simulated: rent depends on area, district, heating and age. Writes rent.png and rent.html.
"""

import numpy as np
import pandas as pd
from matplotlib import pyplot

import subsetopt as so
from subsetopt import plots

rng, n = np.random.default_rng(1), 300
area = rng.gamma(9, 8, n).round()
flats = pd.DataFrame(
    {
        "area": area,
        "rooms": (area / 25 + rng.normal(0, 0.5, n)).round().clip(1),
        "district": rng.choice(["centre", "harbour", "hills", "suburbs"], n),
        "heating": rng.choice(["gas", "heat pump", "stove"], n),
        "age": rng.uniform(0, 90, n).round(),
        "floor": rng.integers(0, 7, n),
        "facing": rng.choice(["north", "east", "south", "west"], n),
        "balcony": rng.random(n) < 0.4,
        "photos": rng.poisson(8, n),
    }
)
premium = flats.district.map({"centre": 260, "harbour": 150, "hills": 90, "suburbs": 0})
flats["rent"] = 200 + 8 * area + premium - 120 * (flats.heating == "stove") - 1.6 * flats.age + rng.normal(0, 110, n)
flats.loc[rng.choice(n, 12, replace=False), "floor"] = np.nan

# A categorical enters whole, and counts one for each level but the first.
checked = so.validate(flats, "rent", missing="fill", n_best=5)
print(checked.summary())
checked.report("rent.html", flats)

# Intervals need rows that took no part in the choice.
print(so.split_inference(flats, "rent", missing="fill").to_frame().round(2))

sizes = so.cross_validate(flats, "rent", missing="fill", cv=10, rule="one_se")
figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3), layout="constrained")
plots.inclusion(sizes, ax=left)
plots.cross_validation(sizes, ax=right)
figure.savefig("rent.png", dpi=100)
