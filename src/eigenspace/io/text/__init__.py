"""Delimited text, from bytes to tables. These modules follow a `TableLayout` and infer nothing."""
