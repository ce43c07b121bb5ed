"""The plan language, and the other files that users write."""
