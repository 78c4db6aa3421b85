"""`cudamatrix init`: reads a project, runs none of it, and writes its first matrix."""
