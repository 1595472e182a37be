"""What outlives the process: a SQLite log of accepted changes, and the model files that trim it."""
