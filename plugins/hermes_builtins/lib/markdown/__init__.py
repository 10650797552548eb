"""The one way that every frontend reads a reply's Markdown. It is a library, and no plugin."""
