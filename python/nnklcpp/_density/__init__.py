"""One sample's own log density, and what follows from it: entropy, and KL to a known density.

`api` is the door, `estimators` has the methods, and `maps` and `bends` simplify the rows for
"corrected".
"""

from nnklcpp._density.api import entropy, kl_to_density

__all__ = ["entropy", "kl_to_density"]
