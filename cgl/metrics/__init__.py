"""Layout metrics as pure functions, and their table."""
