#pragma once

#include <dlfcn.h>

namespace poolkit::pytorch {

/// Looks a function up in a library, and in those that it needs. It is null if none has it.
template <class Function>
bool find(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace poolkit::pytorch
