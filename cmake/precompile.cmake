# Parses the standard library and GoogleTest once for each large target, not once for each file.
# ccache can store what uses these only with the sloppiness that the Makefile sets.

set(headers "${CMAKE_CURRENT_LIST_DIR}/precompiled")
if(POOLKIT_BUILD_TESTS)
  if(TARGET poolkit_emulated)
    target_precompile_headers(poolkit_emulated PRIVATE "${headers}/standard.h")
  endif()
  foreach(target poolkit_test_support poolkit_test_objects poolkit_cuda_test_objects
                 poolkit_emulated_test_objects poolkit_c_test_objects)
    if(TARGET ${target})
      target_precompile_headers(${target}
                                PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${headers}/googletest.h>")
    endif()
  endforeach()
endif()

# The library that ships goes without: that shows a missing #include, and lets ccache share its
# objects between build folders.
if(POOLKIT_SANITIZERS)
  target_precompile_headers(poolkit_objects PRIVATE "${headers}/standard.h")
endif()
