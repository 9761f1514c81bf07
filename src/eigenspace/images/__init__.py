"""The methods applied to images: eigenfaces, recognition and compression."""
