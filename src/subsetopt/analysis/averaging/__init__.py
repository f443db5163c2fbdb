"""Averages over subsets: summed with a proof where time allows, and otherwise sampled."""
