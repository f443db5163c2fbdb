"""The likelihood losses under a ridge, within limits on the coefficients, or both."""
