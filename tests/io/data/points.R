# Writes points.RData: one small table as sf and as sp points.
table <- data.frame(x = c(1, 4), y = c(2, 5), zinc = c(3.5, 6), soil = factor(c("clay", NA)), count = c(NA, 2L))
as_sf <- sf::st_as_sf(table, coords = c("x", "y"), crs = 28992)
as_sp <- sf::as_Spatial(as_sf)
save(as_sf, as_sp, file = "points.RData")
