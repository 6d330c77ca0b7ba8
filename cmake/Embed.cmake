# varve_embed(TARGET NAME FILE) puts the bytes of FILE, which the build may generate, in TARGET.
# Call it in the folder that defines TARGET. Whoever reads them declares:
#
#   namespace varve::embedded { std::string_view NAME(); }
#
# The assembler copies the bytes, so a large file costs no time to compile.

if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(varve_embed target name file)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.cc)
    add_custom_command(OUTPUT ${source}
      COMMAND ${CMAKE_COMMAND} -D name=${name} -D file=${file} -D source=${source}
        -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${file} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      COMMENT "Embedding ${name}" VERBATIM)
    target_sources(${target} PRIVATE ${source})
    # Link-time optimization does not see symbols that only the assembler defines.
    set_source_files_properties(${source} PROPERTIES
      SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -fno-lto)
  endfunction()
  return()
endif()

# Run as a script, this file writes the source. A compiler cache does not look into FILE, so the
# source holds its hash, and changes whenever FILE does.
file(SHA256 ${file} hash)
file(SIZE ${file} size)
file(WRITE ${source} "#include <string_view>

asm(R\"(
  /* ${hash} */
  .pushsection .rodata
  .globl varve_embedded_${name}
  .hidden varve_embedded_${name}
varve_embedded_${name}:
  .incbin \"${file}\"
  .byte 0
  .popsection
)\");

extern \"C\" [[gnu::visibility(\"hidden\")]] const char varve_embedded_${name}[];

namespace varve::embedded {
std::string_view ${name}() { return {varve_embedded_${name}, ${size}}; }
}
")
