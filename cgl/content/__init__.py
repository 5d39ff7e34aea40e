"""From a brief and a product to the content of an ad."""
