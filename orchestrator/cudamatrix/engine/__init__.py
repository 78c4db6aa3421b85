"""The container engine. The only code that imports docker."""
