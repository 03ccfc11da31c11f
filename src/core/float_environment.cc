// Masking floating-point traps, and reading the flags.

#include "core/float_environment.h"

#include <limits>

#include "core/fork.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace poolkit {
namespace {

constexpr int kHiddenFlags = FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO;

bool may_trap() {
#ifdef __x86_64__
  return (_mm_getcsr() & _MM_MASK_MASK) != _MM_MASK_MASK;
#else
  return true;
#endif
}

// Emulators such as Valgrind keep no flags.
bool keeps_flags() {
  const MaskedFloatExceptions masked;
  const volatile float largest = std::numeric_limits<float>::max();
  [[maybe_unused]] const volatile float sum = largest + largest;
  return std::fetestexcept(FE_OVERFLOW) != 0;
}

}  // namespace

MaskedFloatExceptions::MaskedFloatExceptions() {
  if (may_trap() || std::fetestexcept(kHiddenFlags) != 0) std::feholdexcept(&saved_.emplace());
}

MaskedFloatExceptions::~MaskedFloatExceptions() {
  if (saved_) {
    std::fesetenv(&*saved_);
  } else if (std::fetestexcept(kHiddenFlags) != 0) {
    std::feclearexcept(kHiddenFlags);
  }
}

bool may_have_raised(int flag) {
  return std::fetestexcept(flag) != 0 || !made_once([] { return keeps_flags(); });
}

}  // namespace poolkit
