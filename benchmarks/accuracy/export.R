# Write the accuracy benchmark's data sets to benchmarks/accuracy/data/.
# Run from the repository's root: Rscript benchmarks/accuracy/export.R
# Needs the R packages sp, sf, gstat, spacetime, MASS, fields, spData and spatstat.data.
#
# Each set is a CSV of x, y, value and fold, in planar coordinates. Split k tests on fold k and trains on all
# other rows, so fold 0 is never tested.

suppressPackageStartupMessages({
  library(sp)
  library(sf)
})

cache <- "benchmarks/accuracy/data"
most_samples <- 300
most_test_samples <- 5000
fold_count <- 10

load_data <- function(name, package) {
  objects <- new.env()
  data(list = name, package = package, envir = objects)
  if (length(objects) == 1) objects[[ls(objects)]] else as.list(objects)
}

as_set <- function(places, value) data.frame(x = places[, 1], y = places[, 2], value = as.numeric(value))
columns_of <- function(table, xy, columns) lapply(columns, function(column) as_set(table[xy], table[[column]]))
cells_of <- function(values, side) as_set(side * cbind(c(row(values)), c(col(values))), values)

# Kilometres in an azimuthal equidistant projection about the middle of the survey.
project <- function(longitude, latitude) {
  local <- sprintf("+proj=aeqd +lon_0=%f +lat_0=%f +datum=WGS84 +units=km", mean(longitude), mean(latitude))
  sf_project("OGC:CRS84", local, cbind(longitude, latitude))
}

# ---- Named sets, which come with their own training and test parts ----

train_and_test <- function(train, test) rbind(cbind(train, fold = 0), cbind(test, fold = 1))
points_of <- function(points, column) as_set(coordinates(points), points[[column]])

sic97 <- load_data("sic97", "gstat")
sic2004 <- load_data("sic2004", "gstat")
jura <- load_data("jura", "gstat")
walker <- load_data("walker", "gstat")

two_tables <- function(column, train, test, xy) {
  train_and_test(as_set(train[xy], train[[column]]), as_set(test[xy], test[[column]]))
}
metals <- c(cd = "Cd", co = "Co", cr = "Cr", cu = "Cu", ni = "Ni", pb = "Pb", zn = "Zn")

set.seed(1)
walker_grid <- points_of(walker$walker.exh, "V")
walker_test <- walker_grid[sample(nrow(walker_grid), most_test_samples), ]

named <- list(
  sic97 = list(rain = with(sic97, train_and_test(
    points_of(sic_obs, "rainfall"), points_of(sic_full, "rainfall")[!sic_full$ID %in% sic_obs$ID, ]
  ))),
  sic2004 = with(sic2004, lapply(c(routine = "dayx", emergency = "joker"), two_tables, sic.val, sic.test, c("x", "y"))),
  jura = lapply(metals, two_tables, jura$jura.pred, jura$jura.val, c("Xloc", "Yloc")),
  walker = list(v = train_and_test(points_of(walker$walker, "V"), walker_test))
)
named_origins <- c(sic97 = "gstat::sic97", sic2004 = "gstat::sic2004", jura = "gstat::jura", walker = "gstat::walker")

# ---- Other surveys ----

survey <- function(kind, origin, sets) list(kind = kind, origin = origin, sets = sets)
table_survey <- function(kind, package, name, xy, columns) {
  survey(kind, paste0(package, "::", name), columns_of(load_data(name, package), xy, columns))
}

colorado <- with(load_data("COmonthlyMet", "fields"), {
  places <- project(CO.loc[, 1], CO.loc[, 2])
  spring <- list(rain = CO.ppt.MAM.climate, tmax = CO.tmax.MAM.climate, tmin = CO.tmin.MAM.climate)
  lapply(spring, as_set, places = places)
})
north_america <- with(load_data("NorthAmericanRainfall", "fields"), {
  # Leave out the area of the Colorado survey, so that no station is in both.
  elsewhere <- !(longitude >= -109.5 & longitude <= -101 & latitude >= 36.5 & latitude <= 41.5)
  places <- project(longitude, latitude)
  lapply(list(rain = precip, elevation = elevation), function(value) as_set(places, value)[elsewhere, ])
})
midwest <- with(load_data("ozone2", "fields"), {
  places <- project(lon.lat[, 1], lon.lat[, 2])
  list(ozone_day = as_set(places, y[dates == "870618", ]), ozone_mean = as_set(places, colMeans(y, na.rm = TRUE)))
})
germany <- with(load_data("air", "spacetime"), {
  places <- coordinates(stations)
  list(pm10 = as_set(project(places[, 1], places[, 2]), rowMeans(air, na.rm = TRUE)))
})
barro_colorado <- with(load_data("bei", "spatstat.data"), {
  trees <- unclass(bei)
  counts <- table(cut(trees$x, seq(0, 1000, 25)), cut(trees$y, seq(0, 500, 25)))
  list(trees = cells_of(unclass(counts), 25))
})
boston <- with(load_data("boston", "spData"), {
  lapply(list(price = boston.c$CMEDV, crime = boston.c$CRIM), as_set, places = boston.utm)
})
fulmar <- subset(load_data("fulmar", "gstat"), year == 1999)
glacier <- load_data("glacier", "fields")
longleaf <- unclass(load_data("longleaf", "spatstat.data"))
finpines <- unclass(load_data("finpines", "spatstat.data"))
fiji_places <- project(quakes$long, quakes$lat)

surveys <- list(
  meuse = table_survey("soil", "sp", "meuse", c("x", "y"), c(zinc = "zinc", cadmium = "cadmium", organic = "om")),
  topo = table_survey("elevation", "MASS", "topo", c("x", "y"), c(elevation = "z")),
  oxford = table_survey(
    "soil", "gstat", "oxford", c("XCOORD", "YCOORD"), c(organic = "OM1", phosphorus = "PHOS1", depth = "DEPTHCM")
  ),
  coalash = table_survey("soil", "gstat", "coalash", c("x", "y"), c(ash = "coalash")),
  north_sea = table_survey("soil", "gstat", "pcb", c("x", "y"), c(pcb = "PCB138")),
  wheat = table_survey("soil", "spData", "wheat", c("lon", "lat"), c(yield = "yield")), # metres, despite the names
  colorado = survey("weather", "fields::COmonthlyMet", colorado),
  north_america = survey("weather", "fields::NorthAmericanRainfall", north_america),
  midwest = survey("air", "fields::ozone2", midwest),
  germany = survey("air", "spacetime::air", germany),
  glacier = survey("elevation", "fields::glacier", list(elevation = as_set(glacier$loc, glacier$y))),
  volcano = survey("elevation", "datasets::volcano", list(elevation = cells_of(volcano, 10))),
  fulmar = survey("counts", "gstat::fulmar", columns_of(fulmar, c("x", "y"), c(density = "fulmar"))),
  hopkins = survey("counts", "spData::hopkins", list(herbs = cells_of(load_data("hopkins", "spData"), 1))),
  barro_colorado = survey("counts", "spatstat.data::bei", barro_colorado),
  carolina = survey(
    "counts", "spData::nc.sids", columns_of(load_data("nc.sids", "spData")$nc.sids, c("x", "y"), c(deaths = "SID74"))
  ),
  longleaf = survey("trees", "spatstat.data::longleaf", list(diameter = with(longleaf, as_set(cbind(x, y), marks)))),
  finpines = survey(
    "trees", "spatstat.data::finpines", list(height = with(finpines, as_set(cbind(x, y), marks$height)))
  ),
  baltimore = table_survey("cities", "spData", "baltimore", c("X", "Y"), c(price = "PRICE")),
  boston = survey("cities", "spData::boston", boston),
  fiji = survey("other", "datasets::quakes", list(depth = as_set(fiji_places, quakes$depth))),
  getis_ord = survey(
    "other", "spData::getisord", columns_of(load_data("getisord", "spData")$go_xyz, c("x", "y"), c(brightness = "val"))
  )
)

# Half of the surveys of each kind are held out. The draw was made before any score was seen: changing the seed, or
# the list above, would move surveys that have been tuned on into the holdout group.
# Meuse is the project's worked example and topo has under 70 samples, so neither can be held out.
set.seed(1)
eligible <- setdiff(names(surveys), c("meuse", "topo"))
kinds <- vapply(surveys[eligible], `[[`, "", "kind")
by_kind <- split(eligible, factor(kinds, unique(kinds)))
held_out <- unlist(lapply(by_kind, function(names) sample(names, length(names) / 2)))

average_repeats <- function(set) {
  set <- na.omit(set)
  place <- paste(set$x, set$y)
  set$value <- ave(set$value, place)
  set[!duplicated(place), ]
}

assign_folds <- function(set) {
  set.seed(1)
  set <- set[sample(nrow(set)), ]
  if (nrow(set) > 2 * most_samples) {
    return(train_and_test(head(set, most_samples), head(tail(set, -most_samples), most_test_samples)))
  }
  set <- head(set, most_samples)
  cbind(set, fold = rep_len(seq_len(fold_count), nrow(set)))
}

# ---- Write ----

write_survey <- function(survey_name, sets, group, origin) {
  do.call(rbind, lapply(names(sets), function(variable) {
    name <- paste(survey_name, variable, sep = "_")
    set <- sets[[variable]]
    write.csv(set, file.path(cache, paste0(name, ".csv")), row.names = FALSE, quote = FALSE)
    n <- if (any(set$fold == 0)) sum(set$fold == 0) else nrow(set)
    data.frame(name, group, n, origin, survey = survey_name, tested = sum(set$fold > 0), splits = max(set$fold))
  }))
}

# Stored automap results belong to the old rows, so they go too.
unlink(list.files(cache, "[.]csv$", full.names = TRUE, recursive = TRUE))
index <- do.call(rbind, c(
  lapply(names(named), function(name) write_survey(name, named[[name]], "named", named_origins[[name]])),
  lapply(names(surveys), function(name) {
    sets <- lapply(surveys[[name]]$sets, function(set) assign_folds(average_repeats(set)))
    write_survey(name, sets, if (name %in% held_out) "holdout" else "development", surveys[[name]]$origin)
  })
))
stopifnot(with(index, n[group == "holdout"] >= 70))
write.csv(index, file.path(cache, "index.csv"), row.names = FALSE, quote = FALSE)
