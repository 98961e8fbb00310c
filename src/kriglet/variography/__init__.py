"""Empirical variograms of users' tables."""
