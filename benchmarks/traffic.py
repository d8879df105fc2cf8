"""What a compiled program sends between devices."""

import math
import re

_COLLECTIVE = re.compile(r"= (.*?) (?:all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter)(?:-start)?\(")
_ARRAY = re.compile(r"(?:[fsu](\d+)|pred)\[([\d,]*)\]")


def messages(program: str) -> list[int]:
    """The bytes that one device receives in each collective operation, given the program's text."""
    return [
        sum(
            int(bits or 8) // 8 * math.prod(map(int, re.findall(r"\d+", shape))) for bits, shape in _ARRAY.findall(each)
        )
        for each in _COLLECTIVE.findall(program)
    ]
