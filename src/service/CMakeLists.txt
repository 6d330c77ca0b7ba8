varve_library(service varve_engine varve_query)
