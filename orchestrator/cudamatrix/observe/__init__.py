"""Turns the records of a traced build into the files that it used. Pure."""
