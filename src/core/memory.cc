// Aligned allocation, in huge pages where the size calls for them.

#include "core/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

namespace poolkit {

Memory allocate_memory(size_t bytes) {
  // Faulting a large result in by small pages takes longer than computing it.
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool large = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? kHugePage : kCacheLine, std::max<size_t>(bytes, 1)) != 0) {
    return {nullptr, std::free};
  }
#ifdef MADV_HUGEPAGE
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return {memory, std::free};
}

}  // namespace poolkit
