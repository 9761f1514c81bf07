"""Made-up faces: a smooth pattern for each person, under changing light and with noise."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter


def portraits(people=12, each=6, shape=(28, 24), shade=0.2, seed=0):
    """8-bit images, person by person, and their labels p1, p2, ... `shade` is the slope of the light."""
    rng = np.random.default_rng(seed)
    patterns = gaussian_filter(rng.standard_normal((people, *shape)), (0, 1.2, 1.2))
    faces = np.repeat(0.45 + 0.1 * patterns / patterns.std(), each, axis=0)
    down, across = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    slopes = rng.uniform(-shade, shade, (2, len(faces), 1, 1))
    light = np.exp(slopes[0] * down + slopes[1] * across - np.abs(slopes).sum(axis=0))
    images = faces * light + rng.normal(0, 0.01, faces.shape) * light
    labels = np.repeat([f"p{person + 1}" for person in range(people)], each)
    return np.rint(255 * images.clip(0, 1)).astype(np.uint8), labels


def save_people(folder, images, labels, suffix=".png"):
    """A subfolder for each person, with the images numbered from 1."""
    for place, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / label / f"{list(labels[: place + 1]).count(label)}{suffix}")
    return folder


def photograph(shape=(40, 56), seed=0):
    """Smooth 8-bit colour."""
    field = gaussian_filter(np.random.default_rng(seed).standard_normal((*shape, 3)), (3, 3, 0.6))
    return np.rint(255 * (field - field.min()) / np.ptp(field)).astype(np.uint8)


def formula_images():
    """Whole numbers from a formula, so that the stored files can be made again on any machine."""
    return (np.arange(12 * 30).reshape(12, 6, 5) ** 3 % 251).astype(np.uint8), np.arange(12) % 3
