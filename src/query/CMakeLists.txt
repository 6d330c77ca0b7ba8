find_library(VARVE_RE2_LIBRARY re2 REQUIRED)
varve_library(query varve_db fmt::fmt absl::civil_time ${VARVE_RE2_LIBRARY})
