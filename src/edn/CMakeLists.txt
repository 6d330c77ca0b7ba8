find_library(VARVE_UTF8PROC_LIBRARY utf8proc REQUIRED)
varve_library(edn varve_base fmt::fmt absl::civil_time ${VARVE_UTF8PROC_LIBRARY})
