"""One file per method: statistics in, a frozen result out."""
