"""Questions that commands ask in a terminal. It is a library, and no plugin."""
