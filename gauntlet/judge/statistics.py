"""What a count of rounds says about a hit rate."""


def ruled_out_rate(clean_rounds: int) -> float:
    """A bug that hit this often would have shown in that many rounds, 95 times in 100."""
    return float(1 - 0.05 ** (1 / clean_rounds))
