"""The review page, as a server over a whole run and as one file."""
