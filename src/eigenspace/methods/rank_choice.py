"""How many components stand above the noise. Each rule takes the whole spectrum."""

import numpy as np
from scipy.special import gammaln

from eigenspace.core.backend import Array, self_product
from eigenspace.core.spectrum import Spectrum

RULES = ("gavish-donoho", "parallel", "mle")
# Parallel analysis keeps what exceeds this quantile of chance.
QUANTILE = 0.95
# It draws as many random matrices as this many multiplications allow, within these bounds. The eigenvalues
# of large ones hardly vary.
SIMULATION_WORK = 2e10
DRAWS = (5, 200)


def choose_rank(rule: str, whole: Spectrum, seed: int | None) -> int:
    shares, remainder = whole.shares, whole.remainder
    columns = remainder.column_shares[remainder.column_shares > 0]
    dof = int(remainder.n_rows) - remainder.centered
    short, long = sorted((dof, len(columns)))
    if rule == "parallel":
        count = _parallel_analysis(shares, columns, dof, np.random.default_rng(seed))
    elif 2 * len(shares) <= short:
        # Most directions are null, so there is no noise to stand above.
        count = len(shares)
    else:
        # A few null directions are redundant columns, which say nothing about the noise.
        count = _gavish_donoho(shares, long) if rule == "gavish-donoho" else _minka(shares, long + 1)
    return max(count, 1)


def _gavish_donoho(shares: Array, long: int) -> int:
    """The optimal hard threshold for noise of unknown size (Gavish and Donoho 2014, section III-E)."""
    beta = len(shares) / long
    known_noise = 2 * (beta + 1) + 8 * beta / (beta + 1 + np.sqrt(beta**2 + 14 * beta + 1))
    # The Marchenko–Pastur law, in an angle that makes its density smooth.
    angles = np.linspace(1e-9, np.pi, 2001)
    values = (1 - np.sqrt(beta)) ** 2 + 4 * np.sqrt(beta) * np.sin(angles / 2) ** 2
    density = np.sin(angles) ** 2 / values
    mass = np.cumsum(density) - (density + density[0]) / 2
    median_of_noise = np.interp(mass[-1] / 2, mass, values)
    return int(np.count_nonzero(shares > known_noise / median_of_noise * np.median(shares)))


def _parallel_analysis(shares: Array, columns: Array, dof: int, rng: np.random.Generator) -> int:
    """Keep components while they beat those of independent columns with the same variances (Horn 1965)."""
    p, short = len(columns), min(dof, len(columns))
    chance = []
    for _ in range(int(np.clip(SIMULATION_WORK / (short**2 * (p + 10 * short)), *DRAWS))):
        # Bartlett's triangle stands for all the rows of normal noise.
        root = np.triu(rng.standard_normal((short, p)), 1)
        np.fill_diagonal(root, np.sqrt(rng.chisquare(dof - np.arange(short))))
        root *= np.sqrt(columns) / np.linalg.norm(root, axis=0)
        chance.append(np.linalg.eigvalsh(self_product(root.T))[::-1][: len(shares)])
    return int(np.argmin(np.append(shares > np.quantile(chance, QUANTILE, axis=0), False)))


def _minka(shares: Array, n: int) -> int:
    """The count with the most evidence under probabilistic PCA (Minka 2000, equation 30)."""
    d = len(shares)
    if d < 2:
        return d
    counts = np.arange(1, d)
    noise = np.cumsum(shares[::-1])[::-1][1:] / (d - counts)
    halves = (d - counts + 1) / 2
    prior = np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    likelihood = -n / 2 * (np.cumsum(np.log(shares[:-1])) + (d - counts) * np.log(noise))
    free = d * counts - counts * (counts + 1) / 2

    def logs(values: Array) -> float:
        return float(np.log(np.maximum(values, np.finfo(float).tiny)).sum())

    # The curvature has a factor for each pair of eigenvalues of which the first is kept.
    gaps = np.cumsum(
        [logs(shares[i] - shares[i + 1 :]) + logs(1 / shares[i] - 1 / shares[:i]) for i in range(d - 1)]
    )
    to_noise = np.array([(d - k) * logs(1 / noise[k - 1] - 1 / shares[:k]) for k in counts])
    curvature = gaps + to_noise + free * np.log(n)
    evidence = (
        prior + likelihood + (free + counts) / 2 * np.log(2 * np.pi) - curvature / 2 - counts / 2 * np.log(n)
    )
    return int(evidence.argmax()) + 1
