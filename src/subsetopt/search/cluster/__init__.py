"""Runs a search on the workers of a Dask client."""
