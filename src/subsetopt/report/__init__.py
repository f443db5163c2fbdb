"""Results as tables for terminals and notebooks, and as one self-contained page."""
