"""From a layout to a finished ad."""
