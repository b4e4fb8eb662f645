"""Rank distributions and classifier fusion, by simulation, exactly and on your own scores."""

import lazy_loader

__version__ = "0.3.0"

# The public names are listed in __init__.pyi. Each loads on first use, so that `fastrank --help`
# does not wait for Numba.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# The subpackages need optional libraries, so `from fastrank import *` leaves them out.
__all__ = sorted(set(_names) - {"exact", "kernels", "learn", "plot"})
