"""Runs one cell in a fresh container."""
