"""Saved models: a zip of JSON and arrays that runs no code when it is read."""
