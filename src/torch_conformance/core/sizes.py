"""The range of a dimension, as `--size` and a matrix write it."""

import re
from typing import TypeAlias

#: The smallest and the largest size. The largest is None where there is no limit.
Range: TypeAlias = tuple[int, int | None]


def parse_range(written: object) -> Range:
    """From `16`, `1:512` or `8:`. Raises ValueError, with the text for the user."""
    found = re.fullmatch(r"(\d+)(?:\s*(:)\s*(\d*))?", str(written).strip(), re.ASCII)
    if found is None:
        raise ValueError(f"'{written}' is no size. Write a number, or MIN:MAX, as in 1:512.")
    low = int(found[1])
    high = int(found[3]) if found[3] else None if found[2] else low
    if high is not None and high < max(low, 1):
        raise ValueError(f"'{written}' holds no size of 1 or more. Write MIN:MAX, as in 1:512.")
    return low, high


def range_text(span: Range) -> str:
    return f"{span[0]} to {span[1] or 'any size'}"
