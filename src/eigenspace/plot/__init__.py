"""The figures of the reports. Each takes an optional Matplotlib `ax`, and returns the axes."""

from eigenspace.plot.calibration import error_curve, predictions, residuals
from eigenspace.plot.columns import (
    coefficients,
    contributions,
    correlations,
    cos2,
    loadings,
    profiles,
    varimax_loadings,
    vip,
)
from eigenspace.plot.faces import eigenfaces, face_spectrum, rebuilt_faces
from eigenspace.plot.images import component_images, montage, patterns, reconstructions
from eigenspace.plot.oddness import novelty, t2_against_q
from eigenspace.plot.rows import biplot, paired_variates, scores
from eigenspace.plot.variance import scree

__all__ = [
    "biplot",
    "coefficients",
    "component_images",
    "contributions",
    "correlations",
    "cos2",
    "eigenfaces",
    "error_curve",
    "face_spectrum",
    "loadings",
    "montage",
    "novelty",
    "paired_variates",
    "patterns",
    "predictions",
    "profiles",
    "rebuilt_faces",
    "reconstructions",
    "residuals",
    "scores",
    "scree",
    "t2_against_q",
    "varimax_loadings",
    "vip",
]
