"""`cudamatrix ci`: writes a nightly pipeline for GitHub or GitLab."""
