"""Where sessions and plugins' state are kept."""
