"""Learn ZCA and PCA whitening from the patches of a photograph; draw the filters and the whitened photograph.

    python examples/patch_whitening.py [PHOTOGRAPH] [-o whitening.png]

Without a photograph it uses flower.jpg, by vultilion (CC BY 2.0), which comes with scikit-learn.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import correlate
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

from eigenspace import Whitening, plot, read_images

SIDE = 11
# Without it, the faintest directions, which hold mostly JPEG's rounding, would be as loud as the rest.
REGULARIZATION = 0.0001


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photograph", nargs="?")
    parser.add_argument("-o", "--output", default="whitening.png")
    options = parser.parse_args()
    if options.photograph:
        photograph = read_images(options.photograph).images[0]
    else:
        photograph = load_sample_image("flower.jpg").mean(axis=2) / 255

    patches = extract_patches_2d(photograph, (SIDE, SIDE), max_patches=50_000, random_state=0)
    rows = patches.reshape(len(patches), -1)
    # Row i of the whitening matrix is the filter that gives output i.
    zca, pca = (
        Whitening(method, regularization=REGULARIZATION).fit(rows).whitening_.reshape(-1, SIDE, SIDE)
        for method in ("zca", "pca")
    )
    # ZCA's filters are nearly shifts of one another, so the middle one whitens a whole photograph.
    whitened = correlate(photograph - photograph.mean(), zca[len(zca) // 2])

    figure = Figure(figsize=(10, 8.6), layout="constrained")
    axes = figure.subplots(2, 2, height_ratios=[1.4, 1]).ravel()
    plot.patterns(pca[:36], per_row=6, ax=axes[0]).set_title("PCA filters: waves, from coarse to fine")
    spread_out = zca.reshape(SIDE, SIDE, SIDE, SIDE)[1::2, 1::2].reshape(-1, SIDE, SIDE)
    plot.patterns(spread_out, per_row=5, ax=axes[1]).set_title("ZCA filters: a pixel less its neighbours")
    for ax, image, title in ((axes[2], photograph, "Photograph"), (axes[3], 0.5 + whitened / 3, "Whitened")):
        plot.montage(image[None], ax=ax).set_title(title)
        likeness = np.corrcoef(image[:, 1:].ravel(), image[:, :-1].ravel())[0, 1]
        print(f"{title}: neighbouring pixels correlate at {likeness:.2f}")
    figure.savefig(options.output, dpi=130)


if __name__ == "__main__":
    main()
