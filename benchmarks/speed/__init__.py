"""Each code path against its baseline."""
