"""Which few wavelengths measure a concentration? Simulated spectra with more columns than rows. Writes spectra.png."""

import numpy as np
import pandas as pd
from matplotlib import pyplot

import subsetopt as so
from subsetopt import plots

rng = np.random.default_rng(0)
wavelengths = np.arange(900, 1700, 4)
bands = np.exp(-(((wavelengths - np.array([[1200], [1212], [1500]])) / 30) ** 2))  # the first two overlap
concentrations = rng.uniform(size=(60, 3))
absorbance = concentrations @ bands + rng.normal(0, 0.02, (60, len(wavelengths)))
spectra = pd.DataFrame(absorbance, columns=[f"{nm} nm" for nm in wavelengths])
assay = concentrations[:, 0] + rng.normal(0, 0.03, 60)

# With 200 columns and 60 rows some subset fits anything, so held-out rows choose the size.
sizes = so.cross_validate(spectra, assay, max_size=3, rule="one_se")
print(sizes.summary())

# Neighbouring wavelengths stand in for each other: the subset is proven best, and yet it is not the only good one.
steadiness = so.stability(spectra, assay, size=sizes.size, samples=50)
print(steadiness.to_frame().head(8))

figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
plots.cross_validation(sizes, ax=left)
plots.stability(steadiness, ax=right, most=12)
figure.savefig("spectra.png")
