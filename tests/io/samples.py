"""A small table, as values and as rows of cells."""

import numpy as np

COUNTS = np.random.default_rng(1).integers(5, 900, (12, 4))
HEADER = ["name", "a", "b", "c", "d"]
NAMES = [f"leaf{number}" for number in range(1, 13)]
BODY = [[name, *row] for name, row in zip(NAMES, COUNTS.tolist(), strict=True)]
SPECTRA = np.random.default_rng(2).uniform(0.4, 0.6, (12, 8)).round(3)
WAVELENGTHS = [428, 429, 431, 432, 435.5, 437, 444, 445]
