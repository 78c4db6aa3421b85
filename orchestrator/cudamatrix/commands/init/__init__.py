"""`init --try`: builds one cell of a draft, and amends the draft where the fault is its own."""
