"""`bisect`: the commit at which a cell regressed."""
