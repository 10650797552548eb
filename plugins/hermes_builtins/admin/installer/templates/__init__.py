"""What `hermes plugins new` writes. The tutorials in the docs show these files."""
