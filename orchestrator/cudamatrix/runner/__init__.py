"""Joins the stages, and consults the cache."""
