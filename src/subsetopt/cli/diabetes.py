"""The built-in example: ten measurements of 442 patients, and the progress of their diabetes a year later."""

import importlib.metadata

import pandas as pd

TARGET = "progression"
_MEASUREMENTS = ["age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6"]


def table() -> pd.DataFrame:
    """Return scikit-learn's unscaled copy, from its files, since importing it would double the time of the run."""
    folder = importlib.metadata.distribution("scikit-learn").locate_file("sklearn/datasets/data")
    files = {"diabetes_data_raw.csv.gz": _MEASUREMENTS, "diabetes_target.csv.gz": [TARGET]}
    return pd.concat([pd.read_csv(f"{folder}/{file}", sep=" ", names=names) for file, names in files.items()], axis=1)
