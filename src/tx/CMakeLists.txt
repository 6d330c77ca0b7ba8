varve_library(tx varve_db)
