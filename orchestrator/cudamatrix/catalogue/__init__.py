"""Platforms, releases, components, layouts and hints, as rows of data."""
