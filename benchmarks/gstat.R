# gstat's side of benchmarks/speed.py: Rscript gstat.R TASK FOLDER
suppressMessages({
  library(sp)
  library(gstat)
})
arguments <- commandArgs(trailingOnly = TRUE)

read_points <- function(name, columns) {
  path <- file.path(arguments[2], name)
  table <- as.data.frame(matrix(readBin(path, "double", file.size(path) / 8), ncol = length(columns)))
  names(table) <- columns
  coordinates(table) <- ~ x + y
  table
}
samples <- read_points("samples", c("x", "y", "z"))
targets <- read_points("targets", c("x", "y"))
model <- vgm(1, "Sph", 300, 0.1)
both <- function(result) c(result$var1.pred, result$var1.var)

work <- switch(arguments[1],
  all = function() both(krige(z ~ 1, samples, targets, model, debug.level = 0)),
  nearest = function() both(krige(z ~ 1, samples, targets, model, nmax = 32, debug.level = 0)),
  leave_one_out = function() both(krige.cv(z ~ 1, samples, model, verbose = FALSE, debug.level = 0)),
  variogram = function() with(variogram(z ~ 1, samples), c(np, dist, gamma)),
  idw = function() idw(z ~ 1, samples, targets, debug.level = 0)$var1.pred,
  # With the mean given, gstat simulates three times as fast.
  simulate = function() unlist(krige(z ~ 1, samples, targets, model, nmax = 32, nsim = 10, beta = mean(samples$z), debug.level = 0)@data)
)

answer <- work()
times <- c()
while (length(times) < 5 && sum(times) < 2) times <- c(times, system.time(answer <- work())[["elapsed"]])
writeBin(as.numeric(c(min(times), answer)), file.path(arguments[2], "answer"))
