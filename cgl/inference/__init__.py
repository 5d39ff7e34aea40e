"""The saliency, generator and metric stages, and `Designer`."""
