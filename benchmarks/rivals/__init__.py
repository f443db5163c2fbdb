"""One adapter for each rival. Each says whether its rival `is_installed()`, and none is needed."""
