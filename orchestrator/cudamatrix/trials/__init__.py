"""Variations of a cell, built to answer a question. They leave the results of the last run alone."""
