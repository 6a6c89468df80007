from ..._core.backend import Array
from ..._core.records import Record

def run_footprints(kind: int, plan: Record, arrays: dict[int, Array]) -> None: ...
