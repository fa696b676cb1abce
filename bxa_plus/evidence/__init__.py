"""Nested sampling, optimisation and importance sampling. It knows nothing of X-rays."""
