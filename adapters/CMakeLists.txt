# Each adapter is a library of the Python package, which loads it with ctypes. It calls only
# poolkit's public API, may read src/ops/op_table.h, and links to no framework.

function(poolkit_add_adapter name)
  poolkit_find_sources(sources *.cc)
  add_library(poolkit_${name} MODULE ${sources})
  target_include_directories(poolkit_${name} PRIVATE "${PROJECT_SOURCE_DIR}/adapters"
                                                     "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(poolkit_${name} PRIVATE poolkit poolkit_warnings ${CMAKE_DL_LIBS})
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # The framework keeps pointers to its functions.
    target_link_options(poolkit_${name} PRIVATE LINKER:-z,nodelete)
  endif()
  poolkit_put_in_package(poolkit_${name})
endfunction()

add_subdirectory(tensorflow)
add_subdirectory(xla)
