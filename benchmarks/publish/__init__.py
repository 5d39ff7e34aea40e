"""`cgl publish`: a rerun after a small change, recovery from kills, and planning at scale."""
