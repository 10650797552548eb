"""Wording that several plugins share. It is a library, and no plugin."""
