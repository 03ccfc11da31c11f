find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(
  _core
  NB_DOMAIN poolkit
  NB_SUPPRESS_WARNINGS
  binding/arguments.cc
  binding/arrays.cc
  binding/devices.cc
  binding/errors.cc
  binding/graph.cc
  binding/module.cc
  binding/numpy_call.cc
  binding/options.cc
  binding/session.cc
  binding/tensors.cc
  binding/user_node.cc)
# For ops/option_fields.h, which needs no linking. The binding calls only the public API.
target_include_directories(_core PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(_core PRIVATE poolkit poolkit_warnings)

if(SKBUILD)
  if(APPLE)
    set_target_properties(_core PROPERTIES INSTALL_RPATH "@loader_path")
  else()
    set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN")
  endif()
  set_target_properties(poolkit PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS _core poolkit LIBRARY DESTINATION poolkit)
else()
  # Makes this build folder importable, with links so that edits to the Python need no rebuild.
  set(package "${CMAKE_CURRENT_BINARY_DIR}/poolkit")
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
  file(MAKE_DIRECTORY "${package}")
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/poolkit" poolkit/*.py
       poolkit/*.pyi poolkit/cli poolkit/onnx)
  foreach(source ${sources})
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/poolkit/${source}" "${package}/${source}" SYMBOLIC)
  endforeach()
endif()
