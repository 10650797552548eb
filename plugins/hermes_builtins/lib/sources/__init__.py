"""Not a plugin: fetching what `hermes skills`, `plugins` and `profile` install."""
