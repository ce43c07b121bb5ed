"""What is kept: the store, and the project that owns it."""
