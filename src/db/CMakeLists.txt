varve_library(db varve_index)
