"""A user's machine with dummy secrets, an internet on loopback, and what a model tries or needs there."""
