varve_library(journal varve_base)
