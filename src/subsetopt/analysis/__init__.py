"""Repeats a search on parts of the rows, to learn how well it predicts and how sure its choice is."""
