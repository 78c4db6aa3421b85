"""`repro`: from a bug report to cells that fail the same way."""
