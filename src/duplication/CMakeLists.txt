varve_library(duplication JOINED varve_engine varve_wire)
