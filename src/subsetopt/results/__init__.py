"""What the functions return, as data. It can predict, and be saved."""
