"""Print the simulated false-alarm rates of the control limits, lowest to highest over the scenarios."""

from itertools import product

import numpy as np

from eigenspace import PCA, PLSRegression

SHAPES = [(16, 5, 2), (16, 100, 3), (40, 400, 6), (100, 20, 4), (400, 40, 4)]
FIT_COUNT, NEW_ROW_COUNT, ALPHA = 200, 300, 0.05


def make_spectra(p):
    index = np.arange(1.0, p + 1)
    return [np.ones(p), np.r_[p, p / 2, p / 4, np.ones(p - 3)], 1 / index, 0.5**index + 1e-6]


def simulate_rates(model, n, variances):
    """Return the rates of T² and Q for training rows, and then for new rows."""
    rng, p, rates = np.random.default_rng(0), len(variances), []
    mixing = (np.linalg.qr(rng.normal(size=(p, p)))[0] * np.sqrt(variances)).T
    for _ in range(FIT_COUNT):
        scores = rng.normal(size=(n + NEW_ROW_COUNT, p))
        X = scores @ mixing
        model.fit(X[:n], scores[:n, :3].sum(axis=1) + 0.7 * rng.normal(size=n))
        statistics = np.c_[model.hotelling_t2(X), model.reconstruction_error(X)]
        training = statistics[:n] > model.control_limits(ALPHA, training=True)
        rates.append(
            np.r_[training.mean(axis=0), (statistics[n:] > model.control_limits(ALPHA)).mean(axis=0)]
        )
    return 100 * np.mean(rates, axis=0)


def main():
    print("| Rows × columns, k | Training T² | Training Q | New T² | New Q |\n|---|--:|--:|--:|--:|")
    for n, p, k in SHAPES:
        scenarios = product((PCA, PLSRegression), (False, True), make_spectra(p))
        rates = [simulate_rates(kind(k, scale=scale), n, variances) for kind, scale, variances in scenarios]
        cells = [f"{column.min():.1f}–{column.max():.1f}%" for column in np.transpose(rates)]
        print(f"| {n} × {p}, {k} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
