from ..._core.backend import Part
from ..._core.methods import Floats, Integers
from ..._core.specs import Scaling

def taps(
    scaling: Scaling, adjoint: bool, part: Part, targets: range, sources: range
) -> tuple[Integers, Integers, Floats]: ...
