"""Image files: finding, decoding and writing them."""
