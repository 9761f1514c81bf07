"""Recognition beside OpenCV's Fisherfaces. The error is the share of faces that are named wrongly."""

import numpy as np

import eigenspace
from benchmarks.harness import Race, job

COUNT = 400


def labelled_faces(folder):
    """8-bit images of Extended Yale B and their people, or noisy patterns of that size."""
    if folder is None:
        rng, people = np.random.default_rng(0), np.arange(2 * COUNT) % 38
        patterns = rng.integers(0, 128, (38, 192, 168), np.uint8)
        return patterns[people] + rng.integers(0, 128, (len(people), 192, 168), np.uint8), people
    faces = eigenspace.read_images(folder, files="*_P00A*.pgm")
    return np.rint(faces.images * 255).astype(np.uint8), np.unique(faces.labels, return_inverse=True)[1]


@job("Faces, train and identify: 400 + 400", "OpenCV's Fisherfaces", 20)
def train_and_identify(options):
    import cv2

    images, people = labelled_faces(options.faces)
    train, test = np.random.default_rng(0).permutation(len(images))[: 2 * COUNT].reshape(2, -1)
    known, labels, probes = images[train], people[train].astype(np.int32), images[test]

    def peer():
        model = cv2.face.FisherFaceRecognizer_create()
        model.train(list(known), labels)
        return [model.predict(probe)[0] for probe in probes]

    return Race(
        lambda: eigenspace.FaceRecognizer().fit(known, labels).identify(probes).labels[:, 0],
        peer,
        lambda named: float(np.mean(named != people[test])),
    )
