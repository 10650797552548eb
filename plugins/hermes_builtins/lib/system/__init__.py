"""What differs between Linux, macOS and Windows. It is a library, and no plugin."""
