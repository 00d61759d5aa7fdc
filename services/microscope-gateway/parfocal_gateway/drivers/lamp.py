"""What all lamps share."""

from parfocal.errors import BadInput


def lamp_fraction(percent: float) -> float:
    if not 0 <= percent <= 100:
        raise BadInput(f"a lamp's level is from 0 to 100, not {percent:g}")
    return percent / 100
