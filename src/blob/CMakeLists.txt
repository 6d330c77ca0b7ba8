varve_library(blob varve_base)
