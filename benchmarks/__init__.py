"""The scoreboard: arrexpr beside NumPy, numexpr, numba and JAX. See `python -m benchmarks -h`."""
