"""The rules of the layout grammar that position the copy on a canvas, whatever the photo."""
