"""What plugins need in order to work on several machines at once. It is a library, and no plugin."""
