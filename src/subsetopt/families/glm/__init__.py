"""Logistic, Poisson, multinomial and Cox regression: one Newton method and one engine, with a likelihood for each."""
