"""Providers with a login of their own. Each is a plugin that loads when it is named."""
