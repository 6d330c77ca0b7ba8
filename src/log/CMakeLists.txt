varve_library(log varve_db)
