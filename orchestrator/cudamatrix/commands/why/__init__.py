"""`why`: what a failing cell missed, and what makes it pass."""
