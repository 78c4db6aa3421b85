"""Answers questions by trying: makes cells, and hands them to the runner."""
