"""Solvers and loops over plain arrays."""
