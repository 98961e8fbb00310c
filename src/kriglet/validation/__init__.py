"""Cross-validation and its scores."""
