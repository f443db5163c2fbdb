"""Results as tables for terminals and notebooks, and as one self-contained page.

`outline.py` gathers what a result has to say, as sentences and `Section`s. `text.py` and `page.py` lay that out.
"""
