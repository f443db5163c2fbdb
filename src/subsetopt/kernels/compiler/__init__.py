"""What lets Numba compile the kernels well, and only once."""
