// Covers the source bytes of each piece of a run with as few blocks as possible.

#include "cpu/permute/shuffle_table.h"

#include <algorithm>

namespace poolkit::cpu {

bool fill_shuffle_table(const Nest& run, int64_t element_bytes, ShuffleTable& table) {
  constexpr int kPieceBytes = ShuffleTable::kPieceBytes;
  SmallVector<int64_t, ShuffleTable::kMaxBytes> sources;
  for_each_point(run, [&](const Offsets& at) {
    for (int64_t byte = 0; byte < element_bytes; ++byte) sources.push_back(at.source + byte);
  });
  const auto [lowest, highest] = std::ranges::minmax(sources);
  const int64_t last_block = highest + 1 - kSimdBlock;
  if (last_block < lowest) return false;

  for (int done = 0; done < sources.size(); done += kPieceBytes) {
    // The last piece may overlap the one before it.
    const int target = std::min(done, sources.size() - kPieceBytes);
    const int first_lookup = table.lookups.size();
    const int64_t* wanted = &sources[target];
    // Each block starts at the lowest byte that is still wanted.
    for (int64_t start = *std::min_element(wanted, wanted + kPieceBytes); start <= highest;) {
      if (table.lookups.size() == ShuffleTable::kMaxLookups) return false;
      ShuffleTable::Lookup lookup{{}, std::min(start, last_block)};
      start = highest + 1;
      for (int i = 0; i < kPieceBytes; ++i) {
        const int64_t index = wanted[i] - lookup.source;
        lookup.indices[i] =
            index >= 0 && index < kSimdBlock ? static_cast<uint8_t>(index) : ShuffleTable::kZero;
        if (index >= kSimdBlock) start = std::min(start, wanted[i]);
      }
      table.lookups.push_back(lookup);
    }
    table.pieces.push_back({target, table.lookups.size() - first_lookup});
  }
  return true;
}

}  // namespace poolkit::cpu
