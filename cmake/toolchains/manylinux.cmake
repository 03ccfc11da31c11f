# A toolchain file for wheels: conda-forge's GCC, which links against glibc 2.28.
# `scripts/setup.sh manylinux` installs what it names.

include("${CMAKE_CURRENT_LIST_DIR}/highway_source.cmake")
set(CMAKE_C_COMPILER "${tools}/manylinux/bin/x86_64-conda-linux-gnu-gcc")
set(CMAKE_CXX_COMPILER "${tools}/manylinux/bin/x86_64-conda-linux-gnu-g++")

# That keeps a wheel under 5 MB. The few processors without AVX2 get the portable target.
set(POOLKIT_DISABLED_TARGETS HWY_SSE4 CACHE STRING "")

# The C++ library of those systems is too old for C++20, so each file gets a hidden copy of what it uses.
foreach(kind SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static-libstdc++ -Wl,--exclude-libs,ALL -Wl,--gc-sections")
endforeach()
