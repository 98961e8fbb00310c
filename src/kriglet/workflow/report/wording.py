"""Numbers and names, as a reader would write them."""

import re
from collections.abc import Iterable
from pathlib import Path

from kriglet.plot.style import symbol
from kriglet.validation.verdict import figure


def length(value: float, unit: str) -> str:
    """
    >>> length(12_340, "metre"), length(40, "metre"), length(0.25, "degree"), length(3, "unit")
    ('12.3 km', '40 m', '0.25°', '3 units')
    """
    if unit == "metre" and abs(value) >= 1000:
        return f"{figure(value / 1000)} km"
    return f"{figure(value)}{' ' * (unit != 'degree')}{symbol(unit) or ('unit' if value == 1 else 'units')}"


def cell_size(resolution: tuple[float, float], unit: str) -> str:
    return " by ".join(length(side, unit) for side in dict.fromkeys(resolution))


def share(fraction: float) -> str:
    """
    >>> share(0.0001), share(0.091), share(0.999), share(1)
    ('under 1%', '9%', 'over 99%', '100%')
    """
    return "under 1%" if 0 < fraction < 0.01 else "over 99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"


def without_folders(text: str, files: Iterable[Path]) -> str:
    """Text that names `files` without their folders, which are no business of the report's readers.

    >>> without_folders("In ../Ann Lee/data/a.csv, 1/2 is text.", [Path("/home/Ann Lee/data/a.csv")])
    'In a.csv, 1/2 is text.'
    """
    for file in files:
        spaced = [re.escape(part) for part in {*file.parts, *file.resolve().parts} if re.search(r"[\s'\"(]", part)]
        folder = "|".join([*spaced, r"[^\s'\"(/\\]*"])
        for name in {file.name, file.resolve().name}:
            if name in text:
                text = re.sub(rf"(?:(?:{folder})[/\\])+(?={re.escape(name)})", "", text)
    return text
