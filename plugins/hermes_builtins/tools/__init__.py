"""Tools that no other plugin extends, and the checkpoints that undo their changes."""
