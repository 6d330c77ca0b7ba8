pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
find_library(VARVE_UTF8PROC_LIBRARY utf8proc REQUIRED)
varve_library(query varve_db fmt::fmt absl::civil_time PkgConfig::RE2 ${VARVE_UTF8PROC_LIBRARY})
