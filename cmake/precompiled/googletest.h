// What most tests read besides the project's own headers. See cmake/precompile.cmake.

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "standard.h"
