// Aligned allocation, for tensors and scratch.
#pragma once

#include <cstddef>
#include <memory>

namespace poolkit {

inline constexpr size_t kCacheLine = 64;

using Memory = std::unique_ptr<void, void (*)(void*)>;

/// Uninitialized memory aligned to a cache line, or null if there is not enough.
Memory allocate_memory(size_t bytes);
/// The deleter of a `Memory`.
void free_memory(void* memory);

}  // namespace poolkit
