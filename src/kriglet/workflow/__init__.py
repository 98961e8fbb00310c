"""A recipe in, a folder of results out."""
