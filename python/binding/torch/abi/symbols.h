#pragma once

#include <dlfcn.h>

#include <string>

#include "poolkit/status.h"

namespace poolkit::pytorch {

/// Looks a function up in a library, and in those that it needs. It is null if none has it.
template <class Function>
bool find(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

/// Looks up functions that must all be there.
class RequiredSymbols {
 public:
  explicit RequiredSymbols(void* library) : library_(library) {}

  template <class Function>
  void operator()(const std::string& name, Function*& function) {
    if (!find(library_, name.c_str(), function) && status_.ok()) {
      status_ = {StatusCode::unsupported, "poolkit cannot serve this PyTorch: it lacks " + name};
    }
  }

  /// Names the first that was missing.
  const Status& status() const { return status_; }

 private:
  void* library_;
  Status status_;
};

}  // namespace poolkit::pytorch
