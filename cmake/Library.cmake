# The folders of src/ that the public library, Varve::varve, is made of.
set(VARVE_LIBRARY_FOLDERS
  api auth base blob db edn engine index journal log model query service storage sync table tx
  where wire)

# Adds only those, so that the library needs none of the program's dependencies.
function(varve_add_library_folders)
  foreach(folder IN LISTS VARVE_LIBRARY_FOLDERS)
    add_subdirectory(src/${folder})
  endforeach()
  # `service` links these, but nothing that the library calls there reaches them.
  foreach(folder cluster duplication sink transfer)
    add_library(varve_${folder} INTERFACE)
  endforeach()
endfunction()

# Makes `archive` of the public API and just the objects that it reaches, linked into one.
function(varve_archive archive)
  set(targets ${VARVE_LIBRARY_FOLDERS})
  list(TRANSFORM targets PREPEND varve_)
  set(parts ${targets})
  list(REMOVE_ITEM parts varve_api)
  list(TRANSFORM parts REPLACE ".+" "$<TARGET_FILE:\\0>")
  add_custom_command(OUTPUT ${archive}
    COMMAND ${CMAKE_LINKER} --relocatable --strip-debug -o varve.o
      --whole-archive $<TARGET_FILE:varve_api> --no-whole-archive --start-group ${parts} --end-group
    COMMAND ${CMAKE_AR} rcsD ${archive} varve.o
    COMMAND ${CMAKE_COMMAND} -E rm varve.o
    DEPENDS ${targets} COMMENT "Linking the library" VERBATIM)
  add_custom_target(varve_archive ALL DEPENDS ${archive})
endfunction()
