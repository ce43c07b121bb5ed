"""The record of what was sent and what came back."""
