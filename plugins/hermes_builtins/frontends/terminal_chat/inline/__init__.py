"""The chat in the terminal's own scrollback, on prompt_toolkit."""
