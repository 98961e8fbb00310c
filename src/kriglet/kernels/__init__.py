"""Compiled loops. All are serial and release the GIL; callers run them on threads, a tile each."""
