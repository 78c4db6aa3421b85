"""Takes a cell through the stages: resolve, provision, execute, observe, diagnose, store."""
