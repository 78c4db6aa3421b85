"""`fix`: a patch that was tried."""
