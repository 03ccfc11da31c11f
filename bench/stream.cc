// The yardstick: one pass that reads every byte of one buffer and writes every byte of another,
// advancing through both in proportion, with ordinary vector loads and stores. Each of poolkit's
// threads takes an equal part.

#include <array>
#include <cstdint>
#include <cstring>

#include "poolkit/executor.h"

namespace {

using Vector = uint32_t __attribute__((vector_size(32)));
constexpr int64_t kVectorsPerBlock = 8;
constexpr int64_t kBlock = kVectorsPerBlock * sizeof(Vector);

#ifdef __x86_64__
[[gnu::target_clones("avx2", "default")]]
#endif
void pass(const char* source, int64_t reads, char* target, int64_t writes) {
  Vector mixed[kVectorsPerBlock] = {};
  // An output of less than a block must not spare the reading.
  thread_local std::array<char, kBlock> spare;
  if (writes == 0) {
    target = spare.data();
    writes = 1;
  }
  asm volatile("" : "+r"(target) : : "memory");
  int64_t credit = 0;
  for (int64_t block = 0; block < writes; ++block) {
    for (credit += reads; credit >= writes; credit -= writes) {
      for (Vector& vector : mixed) {
        Vector loaded;
        std::memcpy(&loaded, source, sizeof loaded);
        vector ^= loaded;
        source += sizeof loaded;
      }
    }
    for (const Vector& vector : mixed) {
      std::memcpy(target, &vector, sizeof vector);
      target += sizeof vector;
    }
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void stream_pass(const char* source, int64_t source_bytes,
                                                           char* target, int64_t target_bytes) {
  const int parts = poolkit::get_num_threads();
  const int64_t reads = source_bytes / kBlock / parts;
  const int64_t writes = target_bytes / kBlock / parts;
  poolkit::default_executor().parallel_for(parts, [&](int part) {
    pass(source + part * reads * kBlock, reads, target + part * writes * kBlock, writes);
  });
}
