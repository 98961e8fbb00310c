"""Angles written in degrees, minutes and seconds."""

import re

_NUMBER = r"\d{1,3}(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"""(?P<before>[NSEWOL])?\ ?(?P<sign>[-+−])?\ ?
    (?P<degrees>{_NUMBER})
    (?:(?:\ ?[°º˚D:]\ ?|\ )(?P<minutes>{_NUMBER})
        (?:(?:\ ?['′’´M:]\ ?|\ )(?P<seconds>{_NUMBER})\ ?(?:["″”]|['′’´]{{2}})?|\ ?['′’´])?
    |\ ?[°º˚])?
    \ ?(?P<after>[NSEWOL])?""",
    re.VERBOSE,
)
_SIGNS = ({"E": 1, "L": 1, "W": -1, "O": -1}, {"N": 1, "S": -1})  # L is leste; O is oeste, ouest or ovest


def parse_angle(text: str, axis: int, *, o_is_west: bool = True) -> float | None:
    """Decimal degrees of a longitude (axis 0) or latitude (axis 1), or None if the text is not one.

    >>> parse_angle("3°30'W", axis=0), parse_angle("N 40 15 00", axis=1), parse_angle("40°15'N", axis=0)
    (-3.5, 40.25, None)
    """
    match = _ANGLE.fullmatch(" ".join(text.upper().split()))
    if match is None or sum(bool(match[part]) for part in ("before", "sign", "after")) > 1:
        return None
    written = [match[part].replace(",", ".") for part in ("degrees", "minutes", "seconds") if match[part]]
    parts = [float(part) for part in written]
    # Rounding can print a 60.
    if any("." in part for part in written[:-1]) or any(part > 60 for part in parts[1:]):
        return None
    hemisphere = match["before"] or match["after"]
    if hemisphere and hemisphere not in _SIGNS[axis]:
        return None
    sign = _SIGNS[axis][hemisphere] if hemisphere else -1 if match["sign"] in ("-", "−") else 1
    if hemisphere == "O" and not o_is_west:
        sign = 1
    return sign * sum(part / 60**place for place, part in enumerate(parts))
