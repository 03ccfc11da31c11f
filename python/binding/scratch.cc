#include "scratch.h"

#include <cstdint>

#include "convert/arrays.h"
#include "gil.h"

namespace nb = nanobind;

namespace poolkit::python {

void* PythonScratch::allocate(size_t bytes, int /*device*/, void* /*stream*/) {
  const GilHeld held;
  try {
    const nb::object made = parked_at_exit([&] { return function_(bytes); });
    void* memory = pointer_at(nb::cast<uintptr_t>(made[1]));
    owners_.emplace(memory, made[0]);
    return memory;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_MemoryError)) error_ = std::current_exception();
    return nullptr;
  }
}

void PythonScratch::deallocate(void* memory, size_t /*bytes*/, int /*device*/,
                               void* /*stream*/) noexcept {
  const GilHeld held;
  owners_.erase(memory);
}

}  // namespace poolkit::python
