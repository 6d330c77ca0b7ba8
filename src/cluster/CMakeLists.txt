varve_library(cluster JOINED varve_engine)
