// Aligned allocation, in huge pages where the size calls for them.

#include "core/memory.h"

#ifdef _WIN32
#include <malloc.h>
#else
#include <sys/mman.h>
#endif

#include <algorithm>
#include <cstdlib>

namespace poolkit {

#ifdef _WIN32

Memory allocate_memory(size_t bytes) {
  return {_aligned_malloc(std::max<size_t>(bytes, 1), kCacheLine), free_memory};
}

void free_memory(void* memory) { _aligned_free(memory); }

#else

Memory allocate_memory(size_t bytes) {
  // Faulting a large result in by small pages takes longer than computing it.
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool large = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? kHugePage : kCacheLine, std::max<size_t>(bytes, 1)) != 0) {
    return {nullptr, free_memory};
  }
#ifdef MADV_HUGEPAGE
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return {memory, free_memory};
}

void free_memory(void* memory) { std::free(memory); }

#endif

}  // namespace poolkit
