"""The numerical methods, on float64 arrays."""
