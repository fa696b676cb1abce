"""Spectral components with a batched evaluation, and the expressions that combine them."""
