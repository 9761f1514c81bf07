"""Take noise out of handwritten digits with kernel PCA, and print the error beside linear PCA's.

    python examples/denoise_digits.py [-o denoised.png]

The digits, by Alpaydin and Kaynak, come with scikit-learn. Both methods learn from clean digits. Each takes
the settings that do best on a second set, and is judged on a third.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

from eigenspace import PCA, KernelPCA, plot

# The standard deviation of the noise, for pixels from 0 to 1.
NOISE = 0.25
TRAINING, TUNING = 1000, 200
SHOWN = 12


def denoise(model: PCA | KernelPCA, noisy: np.ndarray) -> np.ndarray:
    scores = model.transform(noisy)
    return model.inverse_transform(scores)


def error(images: np.ndarray, clean: np.ndarray) -> float:
    """Root mean square, after clipping to the range of a pixel, which helps linear PCA most."""
    return float(np.sqrt(np.mean((images.clip(0, 1) - clean) ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-o", "--output", default="denoised.png")
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    digits = rng.permutation(load_digits().data / 16)
    training, tuning, clean = np.split(digits, [TRAINING, TRAINING + TUNING])
    noisy_tuning, noisy = (rows + rng.normal(0, NOISE, rows.shape) for rows in (tuning, clean))

    candidates = {
        "Linear PCA": [PCA(count) for count in range(4, 44, 4)],
        "Kernel PCA": [
            KernelPCA(count, kernel="rbf", gamma=gamma) for count in (100, 400) for gamma in (0.1, 0.2, 0.4)
        ],
    }
    results = {"Clean": clean, "Noisy": noisy}
    print(f"Noisy: error {error(noisy, clean):.3f}")
    for name, models in candidates.items():
        best = min(models, key=lambda model: error(denoise(model.fit(training), noisy_tuning), tuning))
        results[name] = denoise(best, noisy)
        print(f"{name}: error {error(results[name], clean):.3f} with {best}")

    figure = Figure(figsize=(10, 5), layout="constrained")
    for ax, (name, rows) in zip(figure.subplots(len(results)), results.items(), strict=True):
        plot.montage(rows[:SHOWN].clip(0, 1).reshape(-1, 8, 8), per_row=SHOWN, ax=ax).set_title(name)
    figure.savefig(options.output, dpi=130)


if __name__ == "__main__":
    main()
