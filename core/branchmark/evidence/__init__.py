"""Statistics of a whole run, and the evidence that one run beats another: intervals, flipped rows and slices.

All modules but `names` import numpy, so code that the CLI loads at its start imports them inside functions.
"""
