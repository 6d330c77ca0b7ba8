varve_library(table varve_db)
