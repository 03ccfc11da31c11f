# Finds a folder's sources, and joins them into larger translation units. Most files take less time
# than the headers that they share. Files that are joined share their anonymous namespace.

set(files_to_a_unit 12)

# Sets `result` to what to compile for the files in ARGN, which are absolute paths. A unit holds files
# of one folder and one extension.
function(poolkit_join result)
  if(NOT POOLKIT_JOIN_SOURCES)
    set(${result} ${ARGN} PARENT_SCOPE)
    return()
  endif()
  set(joined "${PROJECT_BINARY_DIR}/joined")
  set(units "")
  foreach(source ${ARGN})
    file(RELATIVE_PATH name "${PROJECT_SOURCE_DIR}" "${source}")
    cmake_path(GET name EXTENSION extension)
    cmake_path(GET name PARENT_PATH folder)
    string(REPLACE "/" "_" folder "${folder}")
    string(APPEND seen_${folder}${extension} "x")
    string(LENGTH "${seen_${folder}${extension}}" count)
    math(EXPR part "(${count} - 1) / ${files_to_a_unit}")
    # Clang's analyzer looks into included sources only under this name.
    set(unit "UnifiedSource_${folder}_${part}${extension}")
    list(APPEND units ${unit})
    # Unlike CMake's own unity builds, relative paths let ccache share objects between checkouts.
    file(RELATIVE_PATH path "${joined}" "${source}")
    string(APPEND text_${unit} "#include \"${path}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  list(REMOVE_DUPLICATES units)
  foreach(unit ${units})
    file(CONFIGURE OUTPUT "${joined}/${unit}" CONTENT "${text_${unit}}" @ONLY)
  endforeach()
  list(TRANSFORM units PREPEND "${joined}/")
  set(${result} ${units} PARENT_SCOPE)
endfunction()

# The same for the files that match the patterns in ARGN, in subfolders too.
function(poolkit_find_sources result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  poolkit_join(sources ${sources})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()
