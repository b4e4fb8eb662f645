"""How Sphinx builds the manual. `python3 start.py docs` runs it."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from fastrank import __version__

project, release = "fastrank", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxarg.ext"]
html_theme = "furo"
html_show_copyright = False
smartquotes = False  # It would turn the two hyphens of a flag into a dash.
myst_heading_anchors = 4
default_role = "code"
# scikit-learn adds these methods, with references that only its own manual resolves.
_ROUTING = "set_fit_request, set_score_request"
autodoc_default_options = {"members": True, "exclude-members": _ROUTING}
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
python_use_unqualified_type_names = True
# Sphinx takes the word "models" in a shape such as (N, models) for one of three attributes.
suppress_warnings = ["ref.python"]
