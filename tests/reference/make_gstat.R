# Record gstat's answers on small synthetic data, so that the tests need no R.
# Run from the repository's root: Rscript tests/reference/make_gstat.R
#
# Settings keep gstat's names and meanings, and one that is absent has gstat's default.

suppressPackageStartupMessages({
  library(sp)
  library(gstat)
})

# ---- JSON: written here to guarantee 17 digits, which restore a double exactly ----

to_json <- function(x) {
  if (is.list(x)) {
    items <- vapply(x, to_json, "")
    if (is.null(names(x))) return(paste0("[", paste(items, collapse = ","), "]"))
    return(paste0("{", paste0('"', names(x), '":', items, collapse = ","), "}"))
  }
  if (is.matrix(x)) return(to_json(lapply(seq_len(nrow(x)), function(i) I(x[i, ]))))
  items <- if (is.numeric(x)) number_text(x) else if (is.logical(x)) tolower(x) else paste0('"', x, '"')
  items[is.na(x)] <- "null"
  if (length(x) == 1 && !inherits(x, "AsIs")) items else paste0("[", paste(items, collapse = ","), "]")
}

# Inputs are rounded, so they read back exactly from a short form.
number_text <- function(x) {
  x <- as.double(x)
  ifelse(!is.na(x) & x == round(x, 6), sprintf("%.15g", x), sprintf("%.17g", x))
}

# ---- Data ----

set.seed(1)
uniform <- function(n, low, high) round(runif(n, low, high), 3)
field <- function(places, scale) drop(rnorm(nrow(places)) %*% chol(exp(-as.matrix(dist(places)) / scale)))

# Target 1 lies exactly on sample 7, and target 12 outside the samples' hull.
make_places <- function(n, extent, outside) {
  samples <- as.data.frame(lapply(extent, function(side) uniform(n, 0, side)))
  inside <- as.data.frame(lapply(extent, function(side) uniform(10, 0.1 * side, 0.9 * side)))
  list(samples = samples, targets = rbind(samples[7, , drop = FALSE], inside, outside))
}

plane <- make_places(70, c(x = 100, y = 80), c(118, 93))
covariate <- function(places) round(2 + sin(places$x / 17) + cos(places$y / 11) / 2 + runif(nrow(places)), 3)
soil_class <- function(places) factor(sample(c("clay", "loam", "sand"), nrow(places), replace = TRUE))
for (part in names(plane)) {
  plane[[part]]$a <- covariate(plane[[part]])
  plane[[part]]$soil <- soil_class(plane[[part]])
}
plane$targets[1, c("a", "soil")] <- plane$samples[7, c("a", "soil")]
plane$samples <- transform(plane$samples, error_variance = uniform(70, 0.02, 0.5))
plane$samples <- transform(
  plane$samples,
  value = round(8 + 1.3 * field(cbind(x, y), 15) + 0.6 * a + 0.4 * (soil == "sand") + rnorm(70, sd = 0.4), 4)
)
plane$samples <- transform(
  plane$samples,
  second = round(0.7 * value + field(cbind(x, y), 15) - 3, 4),
  third = round(25 - 0.5 * value + field(cbind(x, y), 15), 4)
)

volume <- make_places(80, c(x = 100, y = 80, z = 40), c(115, 90, 52))
volume$samples <- transform(volume$samples, value = round(5 + field(cbind(x, y, z), 20) + z / 30, 4))

line <- make_places(60, c(x = 200), 221)
line$samples <- transform(line$samples, value = round(3 + field(cbind(x), 12) + rnorm(60, sd = 0.3), 4))

# The plane's three variables, each kept at different places that partly overlap.
scattered <- list(
  samples = plane$samples[c("x", "y", "value", "second", "third")],
  targets = plane$targets[c("x", "y")]
)
scattered$samples$value[31:70] <- NA
scattered$samples$second[1:20] <- NA
scattered$samples$third[-seq(2, 70, by = 2)] <- NA

# The plane's trend keeps its variogram rising. Fits need one that levels off, or they have no minimum to compare.
patchy <- make_places(80, c(x = 100, y = 80), c(118, 93))
patchy$samples$a <- uniform(80, 1, 2)
patchy$targets$a <- c(patchy$samples$a[7], uniform(11, 1, 2))
patchy$samples <- transform(
  patchy$samples,
  value = round(8 + 1.5 * sin(x / 8) * cos(y / 7) + sin((x + y) / 15) + 0.5 * a + rnorm(80, sd = 0.6), 4)
)

datasets <- list(plane = plane, volume = volume, line = line, scattered = scattered, patchy = patchy)

as_points <- function(table) {
  if (is.null(table[["y"]])) table$y <- 0
  SpatialPointsDataFrame(as.matrix(table[intersect(c("x", "y", "z"), names(table))]), table, match.ID = FALSE)
}
samples_of <- function(case) as_points(datasets[[case$dataset]]$samples)
targets_of <- function(case) as_points(datasets[[case$dataset]]$targets)

# ---- Settings ----

new_case <- function(name, ..., dataset = "plane") list(name = name, dataset = dataset, ...)
settings <- function(case, keys) case[intersect(keys, names(case))]
formula_of <- function(case) as.formula(if (is.null(case[["formula"]])) "value ~ 1" else case$formula)
row <- function(model, psill, range = 0, ...) list(model = model, psill = psill, range = range, ...)
nugget <- row("Nug", 0.2)

as_vgm <- function(rows) {
  total <- NULL
  for (one in rows) total <- do.call(vgm, c(one, if (!is.null(total)) list(add.to = total)))
  total
}

as_gstat <- function(case) {
  samples <- samples_of(case)
  arguments <- c(
    list(formula = formula_of(case), data = samples, model = as_vgm(case[["model"]])),
    settings(case, c("nmax", "nmin", "maxdist", "omax", "beta", "degree"))
  )
  if (!is.null(case[["weights"]])) arguments$weights <- eval(str2lang(case$weights), samples@data)
  arguments$set <- settings(case, c("idp", "nblockdiscr"))
  do.call(gstat, arguments)
}

answers <- function(result) {
  stopifnot(!all(is.na(result$var1.pred))) # how gstat reports a failed factorisation
  list(prediction = I(result$var1.pred), variance = I(result$var1.var))
}

spherical <- list(nugget, row("Sph", 1.5, 40))
exponential <- list(nugget, row("Exp", 1.5, 15))
linear <- list(nugget, row("Lin", 0.04))
power <- list(nugget, row("Pow", 0.01, 1.5))
with_error <- list(row("Err", 0.3), row("Sph", 1.5, 40))
no_nugget <- list(row("Exp", 1.5, 15))
anisotropic <- list(nugget, row("Sph", 1.5, 55, anis = c(30, 0.4)))
anisotropic_3d <- list(nugget, row("Sph", 1.5, 70, anis = c(35, 20, 50, 0.6, 0.3)))
nested <- list(nugget, row("Sph", 0.8, 25, anis = c(30, 0.4)), row("Exp", 0.9, 35, anis = c(115, 0.7)))

# ---- Kriging at points ----

family_case <- function(name, ..., dataset = "plane") new_case(name, model = list(...), dataset = dataset)
kappa_cases <- function(family, range, kappas) {
  lapply(kappas, function(kappa) family_case(paste(family, kappa), nugget, row(family, 1.5, range, kappa = kappa)))
}
anisotropy_3d_case <- function(name, anis) {
  family_case(paste("3-D", name), nugget, row("Exp", 1.5, 30, anis = anis), dataset = "volume")
}

kriging_cases <- c(
  list(
    family_case("Nug", row("Nug", 1.2)),
    new_case("Err", model = with_error),
    family_case("Nug and Err", nugget, row("Err", 0.3), row("Exp", 1.5, 15)),
    new_case("Sph", model = spherical),
    family_case("Sph without nugget", row("Sph", 1.5, 40)),
    new_case("Exp", model = exponential),
    new_case("Exp without nugget", model = no_nugget),
    family_case("Gau", nugget, row("Gau", 1.5, 20)),
    family_case("Cir", nugget, row("Cir", 1.5, 35)),
    family_case("Pen", nugget, row("Pen", 1.5, 45)),
    family_case("Hol", nugget, row("Hol", 1.5, 7)),
    family_case("Wav", nugget, row("Wav", 1.5, 25)),
    new_case("Lin unbounded", model = linear),
    family_case("Lin unbounded without nugget", row("Lin", 0.04)),
    family_case("Lin bounded 1-D", nugget, row("Lin", 1.5, 30), dataset = "line"),
    family_case("Pow 0.5", nugget, row("Pow", 0.3, 0.5)),
    new_case("Pow 1.5", model = power),
    # With all samples, gstat's own factorisation fails on so steep a model and every answer is NA.
    new_case("Pow 1.9 nmax", model = list(nugget, row("Pow", 0.002, 1.9)), nmax = 12)
  ),
  kappa_cases("Mat", 10, c(0.3, 0.5, 1, 1.5, 2.5, 4.2)),
  kappa_cases("Ste", 25, c(0.7, 2)),
  kappa_cases("Exc", 18, c(0.6, 1.5)),
  list(
    new_case("anisotropic", model = anisotropic),
    family_case("anisotropic obtuse", nugget, row("Exp", 1.5, 25, anis = c(125, 0.25))),
    family_case("anisotropic Mat", nugget, row("Mat", 1.5, 15, kappa = 1.2, anis = c(70, 0.5))),
    family_case("anisotropic Lin unbounded", nugget, row("Lin", 0.04, anis = c(60, 0.5))),
    family_case("anisotropic Pow", nugget, row("Pow", 0.1, 0.8, anis = c(60, 0.5))),
    new_case("nested anisotropic", model = nested),
    family_case("nested bounded and unbounded", nugget, row("Sph", 1, 25), row("Lin", 0.02)),
    new_case("1-D", model = exponential, dataset = "line"),
    new_case("1-D nmax", model = exponential, nmax = 6, dataset = "line"),
    new_case("1-D trend", model = exponential, formula = "value ~ x", dataset = "line"),
    new_case("3-D", model = spherical, dataset = "volume"),
    anisotropy_3d_case("ratios", c(0, 0, 0, 0.6, 0.3)),
    anisotropy_3d_case("azimuth", c(35, 0, 0, 0.6, 0.3)),
    anisotropy_3d_case("dip", c(0, 20, 0, 0.6, 0.3)),
    anisotropy_3d_case("roll", c(0, 0, 50, 0.6, 0.3)),
    anisotropy_3d_case("large angles", c(200, 330, 290, 0.4, 0.7)),
    new_case("3-D all angles", model = anisotropic_3d, dataset = "volume"),
    new_case(
      "3-D nested",
      model = c(anisotropic_3d, list(row("Exp", 0.5, 20, anis = c(120, 340, 15, 0.8, 0.5)))), dataset = "volume"
    ),
    new_case("3-D nmax", model = anisotropic_3d, nmax = 14, dataset = "volume"),
    new_case("3-D maxdist", model = spherical, maxdist = 35, dataset = "volume"),
    new_case("3-D omax", model = spherical, omax = 2, maxdist = 60, dataset = "volume"),
    new_case("3-D simple", model = spherical, beta = 5.5, dataset = "volume"),
    new_case("3-D degree 1", model = spherical, degree = 1, dataset = "volume"),
    new_case("3-D degree 2", model = spherical, degree = 2, dataset = "volume"),
    new_case("nmax 1", model = spherical, nmax = 1),
    new_case("nmax", model = spherical, nmax = 12),
    new_case("maxdist", model = spherical, maxdist = 22),
    new_case("nmax and maxdist", model = spherical, nmax = 9, maxdist = 22),
    new_case("nmin", model = spherical, nmin = 8, maxdist = 18),
    new_case("omax", model = spherical, omax = 3, maxdist = 500),
    new_case("omax and maxdist", model = spherical, omax = 2, maxdist = 25),
    # gstat takes the nmax nearest first and then thins each quadrant, so fewer than nmax may be left.
    new_case("omax and nmax", model = spherical, omax = 3, nmax = 8, maxdist = 500),
    new_case("nmax anisotropic", model = anisotropic, nmax = 12),
    new_case("maxdist anisotropic", model = anisotropic, maxdist = 25),
    new_case("nmax Err", model = with_error, nmax = 12),
    new_case("nmax Lin unbounded", model = linear, nmax = 12),
    new_case("maxdist Pow", model = power, maxdist = 30),
    new_case("simple", model = spherical, beta = 9.5),
    new_case("simple Err", model = with_error, beta = 9.5),
    new_case("simple nmax", model = spherical, beta = 9.5, nmax = 12),
    new_case("simple maxdist", model = spherical, beta = 9.5, maxdist = 18),
    new_case("degree 1", model = spherical, degree = 1),
    new_case("degree 2", model = spherical, degree = 2),
    new_case("degree 1 nmax", model = spherical, degree = 1, nmax = 15),
    new_case("degree 2 nmax", model = spherical, degree = 2, nmax = 25),
    new_case("degree 1 anisotropic", model = anisotropic, degree = 1),
    new_case("degree 1 Lin unbounded", model = linear, degree = 1),
    new_case("degree 1 Pow nmax", model = power, degree = 1, nmax = 15),
    new_case("drift", model = exponential, formula = "value ~ a"),
    new_case("drift sqrt", model = exponential, formula = "value ~ sqrt(a)"),
    new_case("drift classes", model = exponential, formula = "value ~ soil"),
    new_case("drift number and classes", model = exponential, formula = "value ~ a + soil"),
    new_case("drift interaction", model = exponential, formula = "value ~ a * soil"),
    new_case("drift and coordinates", model = exponential, formula = "value ~ a + x + y"),
    new_case("drift nmax", model = exponential, formula = "value ~ a", nmax = 15),
    new_case("drift classes nmax", model = exponential, formula = "value ~ a + soil", nmax = 30),
    new_case("drift Pow", model = power, formula = "value ~ a"),
    new_case("weights", model = no_nugget, weights = "1 / error_variance"),
    new_case("weights and nugget", model = exponential, weights = "1 / error_variance"),
    new_case("weights nmax", model = no_nugget, weights = "1 / error_variance", nmax = 12),
    new_case("weights simple", model = no_nugget, weights = "1 / error_variance", beta = 9.5),
    new_case("weights drift", model = no_nugget, weights = "1 / error_variance", formula = "value ~ a")
  )
)
run_kriging <- function(case) c(case, answers(predict(as_gstat(case), targets_of(case), debug.level = 0)))

# ---- Inverse distance ----

idw_cases <- c(
  lapply(c(1, 2, 2.5, 3), function(idp) new_case(paste("power", idp), idp = idp)),
  list(
    new_case("nmax", idp = 2, nmax = 8),
    new_case("maxdist", idp = 2, maxdist = 22),
    new_case("nmax and maxdist", idp = 2.5, nmax = 9, maxdist = 22),
    new_case("nmin", idp = 2, nmin = 8, maxdist = 18),
    new_case("1-D", idp = 2, dataset = "line"),
    new_case("3-D", idp = 2, dataset = "volume"),
    new_case("3-D nmax", idp = 3, nmax = 10, dataset = "volume")
  )
)
run_idw <- function(case) run_kriging(case)[c(names(case), "prediction")]

# ---- Empirical variograms and their fits ----

variogram_cases <- list(
  new_case("default"),
  new_case("cutoff", cutoff = 60),
  new_case("cutoff and width", cutoff = 60, width = 7.5),
  new_case("short last bin", cutoff = 50, width = 8),
  new_case("boundaries", boundaries = c(0, 4, 9, 15, 25, 40, 70)),
  new_case("Cressie", cressie = TRUE),
  new_case("four directions", alpha = c(0, 45, 90, 135), tol.hor = 22.5, cutoff = 60, width = 10),
  new_case("narrow directions", alpha = c(30, 120), tol.hor = 15, cutoff = 60, width = 10),
  new_case("residuals", formula = "value ~ a"),
  new_case("residuals of coordinates", formula = "value ~ x + y"),
  new_case("residuals of classes", formula = "value ~ a + soil"),
  new_case("1-D", dataset = "line"),
  new_case("3-D", dataset = "volume"),
  new_case("3-D Cressie", cressie = TRUE, cutoff = 60, width = 10, dataset = "volume"),
  new_case("map", map = TRUE, cutoff = 40, width = 10),
  new_case("cross", variables = c("value", "second"), cutoff = 60, width = 10),
  new_case("cross of three", variables = c("value", "second", "third"))
)

empirical <- function(case) {
  options <- settings(case, c("cutoff", "width", "boundaries", "cressie", "alpha", "tol.hor", "map"))
  if (is.null(case[["variables"]])) return(do.call(variogram, c(list(formula_of(case), samples_of(case)), options)))
  joint <- NULL
  for (name in case$variables) joint <- gstat(joint, name, reformulate("1", name), samples_of(case))
  do.call(variogram, c(list(joint), options))
}

run_variogram <- function(case) {
  result <- empirical(case)
  if (isTRUE(case[["map"]])) {
    cells <- as.data.frame(result$map)
    return(c(case, list(dx = cells$dx, dy = cells$dy, np = cells$np.var1, gamma = cells$var1)))
  }
  columns <- c("np", "dist", "gamma", if (!is.null(case[["alpha"]])) "dir.hor", if (!is.null(case[["variables"]])) "id")
  c(case, as.list(result)[columns])
}

fit_case <- function(name, ..., fit.method = 7, dataset = "patchy") {
  new_case(name, fit.method = fit.method, ..., dataset = dataset)
}
fit_cases <- list(
  fit_case("Sph", model = spherical),
  fit_case("Exp", model = exponential),
  fit_case("Gau", model = list(nugget, row("Gau", 1.5, 15))),
  fit_case("Mat 1.5", model = list(nugget, row("Mat", 1.5, 7, kappa = 1.5))),
  fit_case("Cir", model = list(nugget, row("Cir", 1.5, 30))),
  fit_case("Pen", model = list(nugget, row("Pen", 1.5, 40))),
  fit_case("Lin unbounded", model = linear, fit.ranges = FALSE),
  fit_case("Exp without nugget", model = no_nugget),
  fit_case("weighted by pairs", model = spherical, fit.method = 1),
  fit_case("unweighted", model = spherical, fit.method = 6),
  fit_case("fixed nugget", model = spherical, fit.sills = c(FALSE, TRUE)),
  fit_case("fixed range", model = spherical, fit.ranges = FALSE),
  fit_case("residuals", model = spherical, formula = "value ~ a"),
  fit_case("1-D", model = list(row("Exp", 0.5, 5)), dataset = "line"),
  fit_case("3-D", model = spherical, dataset = "volume")
)

run_fit <- function(case) {
  bins <- empirical(case)
  options <- settings(case, c("fit.method", "fit.sills", "fit.ranges"))
  converged <- TRUE
  fit <- withCallingHandlers(
    do.call(fit.variogram, c(list(bins, as_vgm(case$model)), options)),
    warning = function(condition) {
      converged <<- FALSE
      invokeRestart("muffleWarning")
    }
  )
  fitted <- lapply(seq_along(case$model), function(i) {
    modifyList(case$model[[i]], list(psill = fit$psill[i], range = fit$range[i]))
  })
  outcome <- list(fitted = fitted, SSErr = attr(fit, "SSErr"), converged = converged)
  c(case, as.list(bins)[c("np", "dist", "gamma")], outcome)
}

# ---- Cross-validation: leave-one-out unless `fold` gives each sample's fold ----

folds <- sample(rep(1:5, length.out = 70))
cv_cases <- list(
  new_case("ordinary", model = spherical),
  new_case("simple", model = spherical, beta = 9.5),
  new_case("nmax", model = spherical, nmax = 12),
  new_case("nmin", model = spherical, nmin = 4, maxdist = 15),
  new_case("Err", model = with_error),
  new_case("Pow", model = power),
  new_case("coordinates", model = spherical, formula = "value ~ x + y"),
  new_case("drift", model = exponential, formula = "value ~ a + soil"),
  new_case("drift nmax", model = exponential, formula = "value ~ a", nmax = 15),
  new_case("3-D", model = anisotropic_3d, dataset = "volume"),
  new_case("5-fold ordinary", model = spherical, fold = folds),
  new_case("5-fold nmax", model = spherical, nmax = 12, fold = folds),
  new_case("5-fold drift", model = exponential, formula = "value ~ a + soil", fold = folds)
)

run_cv <- function(case) {
  samples <- samples_of(case)
  fold <- if (is.null(case[["fold"]])) seq_len(nrow(samples)) else case$fold
  arguments <- list(
    formula_of(case), samples, model = as_vgm(case$model), nfold = fold, verbose = FALSE, debug.level = 0
  )
  c(case, answers(do.call(krige.cv, c(arguments, settings(case, c("nmax", "nmin", "maxdist", "beta"))))))
}

# ---- Blocks, centred on the targets, and polygons ----

offsets <- data.frame(x = c(-4, -1.5, 0.5, 3, 4.5, 2), y = c(-2, 3, -3.5, 1, 4, -1))
block_cases <- list(
  new_case("ordinary", model = spherical, block = c(10, 10)),
  new_case("oblong", model = exponential, block = c(16, 6)),
  new_case("without nugget", model = no_nugget, block = c(10, 10)),
  new_case("Err", model = with_error, block = c(10, 10)),
  new_case("nested anisotropic", model = nested, block = c(16, 6)),
  new_case("Lin unbounded", model = linear, block = c(10, 10)),
  new_case("simple", model = spherical, beta = 9.5, block = c(10, 10)),
  new_case("degree 1", model = spherical, degree = 1, block = c(10, 10)),
  new_case("degree 2", model = spherical, degree = 2, block = c(10, 10)),
  new_case("drift", model = exponential, formula = "value ~ a", block = c(10, 10)),
  new_case("nmax", model = spherical, nmax = 12, block = c(10, 10)),
  new_case("maxdist", model = spherical, maxdist = 22, block = c(10, 10)),
  new_case("weights", model = no_nugget, weights = "1 / error_variance", block = c(10, 10)),
  new_case("3-D", model = anisotropic_3d, block = c(10, 8, 4), dataset = "volume"),
  new_case("3-D nmax", model = spherical, nmax = 14, block = c(10, 8, 4), dataset = "volume"),
  new_case("regular points", model = spherical, nblockdiscr = 5, block = c(10, 10)),
  new_case("offsets", model = spherical, offsets = offsets),
  new_case("offsets nmax", model = spherical, nmax = 12, offsets = offsets)
)

run_block <- function(case) {
  block <- if (is.null(case[["offsets"]])) case$block else case$offsets
  c(case, answers(predict(as_gstat(case), targets_of(case), block = block, debug.level = 0)))
}

rectangle <- function(left, bottom, right, top) {
  cbind(c(left, left, right, right, left), c(bottom, top, top, bottom, bottom))
}
zones <- SpatialPolygons(list(
  Polygons(list(Polygon(cbind(c(10, 20, 45, 10), c(10, 40, 15, 10)))), "triangle"),
  Polygons(list(Polygon(rectangle(50, 30, 90, 70)), Polygon(rectangle(60, 40, 78, 58), hole = TRUE)), "with hole"),
  Polygons(list(Polygon(rectangle(5, 55, 25, 75)), Polygon(rectangle(85, 2, 110, 16))), "two parts")
))
zone_sampling <- list(n = 24, type = "regular", offset = c(0.5, 0.5))
# The same call that gstat makes to discretise a polygon.
zone_points <- lapply(seq_along(zones), function(i) {
  points <- coordinates(do.call(spsample, c(list(zones[i]), zone_sampling)))
  list(x = points[, 1], y = points[, 2])
})

polygon_cases <- list(
  new_case("ordinary", model = spherical),
  new_case("without nugget", model = no_nugget),
  new_case("nested anisotropic", model = nested),
  new_case("Lin unbounded", model = linear),
  new_case("simple", model = spherical, beta = 9.5),
  new_case("degree 1", model = spherical, degree = 1)
)

run_polygons <- function(case) {
  result <- predict(as_gstat(case), zones, sps.args = zone_sampling, debug.level = 0)
  c(case, list(points = zone_points), answers(result))
}

# ---- Cokriging: a model's rows are structures whose `psill` is a matrix over the variables ----

sills <- list(
  nugget = rbind(c(0.2, 0.08, -0.05), c(0.08, 0.3, 0.02), c(-0.05, 0.02, 0.25)),
  short = rbind(c(1.5, 1, -0.7), c(1, 1.8, -0.4), c(-0.7, -0.4, 1.3)),
  long = rbind(c(0.5, 0.2, 0.1), c(0.2, 0.4, -0.1), c(0.1, -0.1, 0.6))
)
two <- c("value", "second")
three <- c(two, "third")
lmc_two <- list(row("Nug", sills$nugget[1:2, 1:2]), row("Sph", sills$short[1:2, 1:2], 40))
lmc_three <- list(row("Nug", sills$nugget), row("Sph", sills$short, 25), row("Exp", sills$long, 30))
lmc_anisotropic <- list(lmc_two[[1]], row("Sph", sills$short[1:2, 1:2], 55, anis = c(30, 0.4)))

cokriging_cases <- unlist(recursive = FALSE, lapply(c("plane", "scattered"), function(dataset) {
  case <- function(name, ...) {
    new_case(paste(if (dataset == "plane") "collocated" else "scattered", name), ..., dataset = dataset)
  }
  list(
    case("two", variables = two, model = lmc_two),
    case("two without nugget", variables = two, model = lmc_two[2]),
    case("two anisotropic", variables = two, model = lmc_anisotropic),
    case("two simple", variables = two, model = lmc_two, beta = c(9.5, 3.6)),
    case("two nmax", variables = two, model = lmc_two, nmax = 10),
    case("three", variables = three, model = lmc_three),
    case("three nmax", variables = three, model = lmc_three, nmax = 8),
    case("three simple nmax", variables = three, model = lmc_three, beta = c(9.5, 3.6, 20), nmax = 8)
  )
}))

run_cokriging <- function(case) {
  variables <- case$variables
  model_of <- function(i, j) as_vgm(lapply(case$model, function(one) modifyList(one, list(psill = one$psill[i, j]))))
  samples <- samples_of(case)
  joint <- NULL
  for (i in seq_along(variables)) {
    measured <- samples[!is.na(samples[[variables[i]]]), ]
    arguments <- list(joint, variables[i], reformulate("1", variables[i]), measured, model = model_of(i, i))
    joint <- do.call(gstat, c(arguments, settings(case, "nmax"), beta = case[["beta"]][i]))
    for (j in seq_len(i - 1)) joint <- gstat(joint, variables[c(j, i)], model = model_of(j, i))
  }
  result <- predict(joint, targets_of(case), debug.level = 0)@data
  by_variable <- function(suffix) setNames(as.list(result[paste0(variables, suffix)]), variables)
  covariance <- as.list(result[startsWith(names(result), "cov.")])
  names(covariance) <- sub("cov.", "", names(covariance), fixed = TRUE)
  c(case, list(prediction = by_variable(".pred"), variance = by_variable(".var"), covariance = covariance))
}

# ---- Write, one case to a line so that differences can be read ----

section <- function(cases, run) {
  stopifnot(!anyDuplicated(vapply(cases, `[[`, "", "name")))
  paste0("[\n", paste(vapply(cases, function(case) to_json(run(case)), ""), collapse = ",\n"), "\n]")
}
version_of <- function(package) packageDescription(package)$Version

sections <- c(
  versions = to_json(list(R = as.character(getRversion()), gstat = version_of("gstat"), sp = version_of("sp"))),
  datasets = to_json(datasets),
  kriging = section(kriging_cases, run_kriging),
  idw = section(idw_cases, run_idw),
  variograms = section(variogram_cases, run_variogram),
  cv = section(cv_cases, run_cv),
  blocks = section(block_cases, run_block),
  polygons = section(polygon_cases, run_polygons),
  cokriging = section(cokriging_cases, run_cokriging),
  fits = section(fit_cases, run_fit)
)
writeLines(c("{", paste0('"', names(sections), '": ', sections, collapse = ",\n"), "}"), "tests/reference/gstat.json")
