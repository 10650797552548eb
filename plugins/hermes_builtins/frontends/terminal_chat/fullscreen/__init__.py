"""The full-screen mode, on Textual."""
