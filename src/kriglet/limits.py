"""The sizes past which kriglet refuses at once. docs/limits.md explains each."""

GRID_CELLS = 10**10
"""Cells in a grid."""

CELLS_IN_MEMORY = 5 * 10**8
"""Cells times variables in a map that is held in memory rather than streamed."""

DENSE_SAMPLES = 20_000
"""Samples in one kriging system."""

NEIGHBOURS = 1_000
"""Samples in one neighbourhood."""

EXPRESSION_CHARACTERS = 4_000
"""Length of a formula or of a row filter."""

TREND_COLUMNS = 500
"""Columns that a formula expands to."""

VARIOGRAM_BINS = 1_000
"""Bins of an empirical variogram, and cells from the middle of a variogram map to its edge."""

FITTED_STRUCTURES = 3
"""Nested structures in a fitted variogram."""

DEGREE = 6
"""Degree of a polynomial trend of the coordinates."""

RECIPE_BYTES = 10**6
"""Size of a recipe file."""

COKRIGED_VARIABLES = 12
"""Variables in one cokriging."""

SAVED_BYTES = 4 * 2**30
"""Unpacked size of a saved model."""

SAVED_TEXT_BYTES = 64 * 2**20
"""Size of the JSON in a saved model."""

SUGGESTED_SITES = 1_000
"""Sites suggested in one call."""
