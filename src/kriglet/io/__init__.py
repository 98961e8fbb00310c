"""Reading and writing tables, vectors and rasters."""
