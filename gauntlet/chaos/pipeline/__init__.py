"""The reference pipeline: agents that research, write a memo, and book its review once a person approves."""
