"""Libraries that the plugins share. They have no hooks and no entry points."""
