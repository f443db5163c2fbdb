"""All that is particular to a loss: its fits, bounds and moves. Each family is a folder."""
