"""The engine of both interactive screens: a running session, behind the interface in `link`."""
