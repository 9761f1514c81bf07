"""Whether chance explains how many rows are over the control limits."""

import numpy as np
from scipy.special import betaincc, betaincinv

# The limits are approximate, so their rate is never known better than from this many rows.
MAX_EQUIVALENT_ROWS = 500
NODE_COUNT = 2000


def compute_exceedance_p_value(count: int, n_rows: int, rate: float, residual_dof: float) -> float:
    """Return the probability that `count` or more of `n_rows` ordinary rows are over the limits.

    `rate` is an average over training sets. One fitted model has its own rate, which all the rows share, so
    the count is beta-binomial. `residual_dof` is infinite for training rows, whose limits adapt to them.
    """
    if not count:
        return 1.0
    # In simulation, the rate of a limit varies less than that of a quantile of `residual_dof` rows.
    equivalent_rows = np.clip(residual_dof, 1, MAX_EQUIVALENT_ROWS)
    # The count is reached if the model's rate exceeds that order statistic of n_rows uniform variables.
    order_statistics = betaincinv(count, n_rows - count + 1, (np.arange(NODE_COUNT) + 0.5) / NODE_COUNT)
    return float(betaincc(rate * equivalent_rows, (1 - rate) * equivalent_rows, order_statistics).mean())
