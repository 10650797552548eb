"""Commands that manage an installation: its config, profiles, plugins, updates, backups and imports."""
