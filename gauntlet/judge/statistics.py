"""What a count of rounds says about a hit rate."""

import math

_Z_95 = 1.96


def rounds_to_reproduce(hits: int, rounds: int) -> int:
    """Enough rounds to miss less than once in 100, if the rate is as low as Wilson's 95% interval allows."""
    rate, spread = hits / rounds, _Z_95**2 / rounds
    lowest = (rate + spread / 2 - math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)) / (1 + spread)
    return math.ceil(math.log(0.01) / math.log(1 - lowest))


def ruled_out_rate(clean_rounds: int) -> float:
    """A bug that hit this often would have shown in that many rounds, 95 times in 100."""
    return float(1 - 0.05 ** (1 / clean_rounds))
