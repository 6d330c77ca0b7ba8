varve_library(model varve_edn)
