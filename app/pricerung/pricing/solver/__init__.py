"""The solvers. They know rungs, tables and rows, and nothing of the words of a rule."""
