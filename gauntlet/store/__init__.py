"""What is kept: the project folder, its SQLite file, and the executions and scans in it."""
