"""The shared road: rows, moments, eigensolvers and projections."""
