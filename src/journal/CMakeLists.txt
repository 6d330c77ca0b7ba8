pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
varve_library(journal JOINED varve_base)
target_link_libraries(varve_journal PRIVATE varve_wire PkgConfig::isal)
