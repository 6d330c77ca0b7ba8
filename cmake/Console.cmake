# Builds the web console from web/, and links it into the command. Include it after src/cli.
include(${CMAKE_CURRENT_LIST_DIR}/Embed.cmake)

find_program(VARVE_NODE NAMES node nodejs REQUIRED)
find_program(VARVE_NPM npm REQUIRED)

# The licences of the packages in the bundle.
set(VARVE_CONSOLE_NOTICES ${PROJECT_BINARY_DIR}/web/dist/THIRD-PARTY-NOTICES.txt)

block()
  set(web ${PROJECT_SOURCE_DIR}/web)
  set(folder ${PROJECT_BINARY_DIR}/web)

  set(manifests ${web}/package.json ${web}/package-lock.json)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${folder}/installed
    COMMAND ${CMAKE_COMMAND} -E copy ${manifests} ${folder}
    COMMAND ${VARVE_NPM} ci --prefix ${folder} --ignore-scripts --prefer-offline --no-audit
      --no-fund --loglevel error
    COMMAND ${CMAKE_COMMAND} -E touch ${folder}/installed
    DEPENDS ${manifests}
    COMMENT "Installing the console's packages" VERBATIM)
  add_custom_target(console_packages DEPENDS ${folder}/installed)

  # src/cli/parts/console.cc serves them by these names.
  set(names page script style icon sans mono notices)
  set(files index.html console.js console.css icon.svg inter-latin-wght-normal.woff2
    jetbrains-mono-latin-wght-normal.woff2 THIRD-PARTY-NOTICES.txt)
  list(TRANSFORM files PREPEND ${folder}/dist/)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${web}/src/*.ts ${web}/styles/*.css)
  add_custom_command(OUTPUT ${files}
    COMMAND ${VARVE_NODE} ${web}/bundle.mjs ${folder}
    DEPENDS ${sources} ${web}/bundle.mjs ${web}/index.html ${web}/icon.svg ${folder}/installed
    COMMENT "Bundling the console" VERBATIM)

  add_library(varve_console STATIC)
  add_dependencies(varve_console console_packages)
  foreach(name file IN ZIP_LISTS names files)
    varve_embed(varve_console console_${name} ${file})
  endforeach()
  # Only the program waits for the bundle; the command's sources compile meanwhile.
  target_link_libraries(varve_cli INTERFACE varve_console)
endblock()
