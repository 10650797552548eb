"""Screens for one user: the terminal's chat, the dashboard and its window, editors, and speech."""
