"""pywarp's operators in plain NumPy, written from their definitions and sharing no code with it.

The signatures are pywarp's, less `out`. Nothing is checked, and results are float64 or
complex128, never rounded.
"""

from .blocks import *  # noqa: F403
from .filters import *  # noqa: F403
from .regions import *  # noqa: F403
from .resizing import *  # noqa: F403
from .samplers import *  # noqa: F403
