"""How many of a pool's guesses are right, from a random sample of them."""

from bisect import bisect_left

from scipy.stats import hypergeom

SAMPLE_SIZE = 50  # about two minutes' work, for an interval of about ±10 points at 90% right
RISK = 0.05


def share_of_rest(n_right: int, n_sampled: int, n_pool: int, number: int = 1) -> tuple[float, float]:
    """A 95% interval for the share of right guesses among the pool's pictures that were not sampled.

    It inverts the exact hypergeometric test. People check until they like the result, so the ``number``-th check may
    be wrong with probability 0.05 / (number (number + 1)). Those sum to 0.05: all intervals hold together.
    """
    n_rest = n_pool - n_sampled
    if not n_rest:
        return n_right / n_sampled, n_right / n_sampled
    risk_per_side = RISK / (number * (number + 1)) / 2

    def allows_so_many(right_in_rest: int) -> bool:
        return bool(hypergeom.sf(n_right - 1, n_pool, n_right + right_in_rest, n_sampled) > risk_per_side)

    def rules_out_so_few(right_in_rest: int) -> bool:
        return bool(hypergeom.cdf(n_right, n_pool, n_right + right_in_rest, n_sampled) <= risk_per_side)

    # The more of the rest are right, the likelier is so good a sample, and the less likely so poor a one.
    counts = range(n_rest + 1)
    fewest = bisect_left(counts, True, key=allows_so_many)
    too_many = bisect_left(counts, True, key=rules_out_so_few)
    return fewest / n_rest, (too_many - 1) / n_rest
