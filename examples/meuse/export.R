# Export the Meuse example from R's sp package. Needs sp, sf and stars.
# Run from the repository's root: Rscript examples/meuse/export.R

suppressPackageStartupMessages({
  library(sf)
  library(stars)
})

folder <- "examples/meuse"
crs <- st_crs(28992)
data(meuse, meuse.grid, meuse.area, package = "sp")

write.csv(meuse, file.path(folder, "samples.csv"), row.names = FALSE, quote = FALSE, na = "")

write_grid <- function(values, file, type, nodata) {
  raster <- st_as_stars(data.frame(meuse.grid[c("x", "y")], values), dims = c("x", "y"))
  st_crs(raster) <- crs
  write_stars(raster, file.path(folder, file), type = type, NA_value = nodata, options = "COMPRESS=DEFLATE")
}

# Float64 keeps the values exactly as R holds them, so results can be compared with gstat's.
write_grid(meuse.grid$dist, "dist.tif", "Float64", -9999)
write_grid(as.integer(as.character(meuse.grid$soil)), "soil.tif", "Byte", 0)

outline <- st_sf(name = "Meuse study area", geometry = st_sfc(st_polygon(list(meuse.area)), crs = crs))
outline_file <- file.path(folder, "outline.geojson")
unlink(outline_file)
st_write(outline, outline_file, quiet = TRUE)
