varve_library(query varve_db)
