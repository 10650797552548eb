"""Host names that several plugins treat alike."""

__all__ = ["LOOPBACK_NAMES"]

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
"""The usual ways to write this machine as a host."""
