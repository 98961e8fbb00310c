"""From tables and rasters to coordinates, covariates, drift columns and grids."""
