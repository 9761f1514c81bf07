"""One thin scikit-learn class per method."""
