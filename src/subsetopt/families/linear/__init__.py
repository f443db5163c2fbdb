"""What the losses of a linear predictor share: rank, refits and enumeration."""
