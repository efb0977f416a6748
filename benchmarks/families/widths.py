"""Windows of several widths over 10^7 float64, to show that the width does not set the cost."""

from benchmarks.case import Case
from benchmarks.families.scans import case, series, to_pandas


def rolling(name: str, width: int) -> Case:
    return case(
        f"{name}(x, window={width:_})",
        series,
        f"{name}(x, window={width})",
        lambda x: getattr(to_pandas(x).rolling(width), name)(),
        numpy_competes=False,
    )


CASES = [rolling(name, width) for name in ("mean", "max") for width in (3, 30, 1000, 30_000, 10**6)]
