"""Reading and writing tables, arrays, images and model files. docs/architecture.md describes the reader."""
