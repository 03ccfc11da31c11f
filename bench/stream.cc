// The yardstick: one pass that reads every byte of one buffer and writes every byte of another,
// advancing through both in proportion, with ordinary vector loads and stores.

#include <cstdint>
#include <cstring>

namespace {

using Vector = uint32_t __attribute__((vector_size(32)));
constexpr int64_t kVectorsPerBlock = 8;
constexpr int64_t kBlock = kVectorsPerBlock * sizeof(Vector);

}  // namespace

extern "C" [[gnu::visibility("default")]] void stream_pass(const char* source, int64_t source_bytes,
                                                           char* target, int64_t target_bytes);

#ifdef __x86_64__
[[gnu::target_clones("avx2", "default")]]
#endif
void stream_pass(const char* source, int64_t source_bytes, char* target, int64_t target_bytes) {
  const int64_t reads = source_bytes / kBlock;
  const int64_t writes = target_bytes / kBlock;
  Vector mixed[kVectorsPerBlock] = {};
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
