"""What all lamps share."""

from parfocal.errors import BadInput


def lamp_fraction(percent: float) -> float:
    """Turn a percentage into 0 to 1. Raises BadInput outside that range."""
    if not 0 <= percent <= 100:
        raise BadInput(f"a lamp's level is from 0 to 100, not {percent:g}")
    return percent / 100
