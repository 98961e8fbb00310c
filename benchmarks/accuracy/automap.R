# Store automap's predictions and variances for every split that export.R wrote. It prints no scores.
# Run from the repository's root: Rscript benchmarks/accuracy/automap.R
#
# Each result has one row for each row of its set, and is NA where that row is never tested or automap failed.

suppressPackageStartupMessages({
  library(sp)
  library(automap)
})

cache <- "benchmarks/accuracy/data"
dir.create(file.path(cache, "automap"), showWarnings = FALSE)

predict_split <- function(train, test) {
  coordinates(train) <- ~ x + y
  coordinates(test) <- ~ x + y
  # It warns about each candidate model that does not converge, which is routine.
  result <- suppressWarnings(autoKrige(value ~ 1, train, test, debug.level = 0))$krige_output
  cbind(result$var1.pred, result$var1.var)
}

for (name in read.csv(file.path(cache, "index.csv"))$name) {
  set <- read.csv(file.path(cache, paste0(name, ".csv")))
  result <- matrix(NA_real_, nrow(set), 2, dimnames = list(NULL, c("prediction", "variance")))
  for (fold in seq_len(max(set$fold))) {
    tested <- set$fold == fold
    try(result[tested, ] <- predict_split(set[!tested, ], set[tested, ]))
  }
  write.csv(result, file.path(cache, "automap", paste0(name, ".csv")), row.names = FALSE, quote = FALSE)
  unanswered <- sum(!complete.cases(result[set$fold > 0, ]))
  message(name, if (unanswered > 0) paste0(": no answer for ", unanswered, " rows"))
}
