varve_library(edn varve_base)
