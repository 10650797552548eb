"""Whole agents as packages: install, update, roll back and publish."""
