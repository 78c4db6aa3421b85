"""Platforms, releases, components, layouts and hints, as rows of data."""

DEFAULT_PLATFORM = "debian-12"
