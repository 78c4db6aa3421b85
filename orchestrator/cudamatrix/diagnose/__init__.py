"""From a failed cell's log, or a bug report, to its cause."""
