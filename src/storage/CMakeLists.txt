varve_library(storage varve_log)
