find_library(VARVE_RE2_LIBRARY re2 REQUIRED)
find_library(VARVE_UTF8PROC_LIBRARY utf8proc REQUIRED)
varve_library(query varve_db fmt::fmt absl::civil_time ${VARVE_RE2_LIBRARY} ${VARVE_UTF8PROC_LIBRARY})
