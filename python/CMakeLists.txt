find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

poolkit_find_sources(binding_sources binding/*.cc)
# Optimized for size, the binding makes a tiny call a tenth slower. STABLE_ABI takes effect only in a
# wheel for Python 3.12 or later.
nanobind_add_module(_core STABLE_ABI NB_DOMAIN poolkit NOMINSIZE NB_SUPPRESS_WARNINGS
                    ${binding_sources})
# src/ is for ops/op_table.h, which needs no linking. The binding calls only the public API.
target_include_directories(_core PRIVATE binding "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(_core PRIVATE poolkit poolkit_warnings ${CMAKE_DL_LIBS})

# Puts a library that links to poolkit beside the package's Python, installed or in the build folder.
function(poolkit_put_in_package target)
  if(NOT SKBUILD)
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                               "${PROJECT_BINARY_DIR}/python/poolkit")
    return()
  endif()
  if(APPLE)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "@loader_path")
  else()
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN")
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION poolkit)
endfunction()

poolkit_put_in_package(_core)
if(SKBUILD)
  install(TARGETS poolkit LIBRARY DESTINATION poolkit)
else()
  # Makes this build folder importable, with links so that edits to the Python need no rebuild.
  set(package "${CMAKE_CURRENT_BINARY_DIR}/poolkit")
  file(MAKE_DIRECTORY "${package}")
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/poolkit" poolkit/*)
  list(REMOVE_ITEM sources __pycache__)
  foreach(source ${sources})
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/poolkit/${source}" "${package}/${source}" SYMBOLIC)
  endforeach()
endif()
