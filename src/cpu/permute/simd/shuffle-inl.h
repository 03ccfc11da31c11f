// Runs a table of byte shuffles at each point of a nest.

#if defined(POOLKIT_CPU_PERMUTE_SHUFFLE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_PERMUTE_SHUFFLE_INL_H
#undef POOLKIT_CPU_PERMUTE_SHUFFLE_INL_H
#else
#define POOLKIT_CPU_PERMUTE_SHUFFLE_INL_H
#endif

#include "cpu/permute/simd/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

// Without a shuffle instruction it is faster to find each byte's source once.
inline void shuffle_points(const MoveCall& call) {
  std::array<int64_t, ShuffleTable::kMaxBytes> sources{};
  const ShuffleTable::Lookup* lookup = call.table->lookups.begin();
  for (const ShuffleTable::Piece& piece : call.table->pieces) {
    for (const auto* end = lookup + piece.lookups; lookup != end; ++lookup) {
      for (int i = 0; i < ShuffleTable::kPieceBytes; ++i) {
        if (lookup->indices[i] != ShuffleTable::kZero)
          sources[piece.target + i] = lookup->source + lookup->indices[i];
      }
    }
  }
  const int64_t bytes = call.table->pieces.back().target + ShuffleTable::kPieceBytes;
  for_each_point(call.nest, [&, from = call.source, to = call.target](const Offsets& at) {
    for (int64_t i = 0; i < bytes; ++i) to[at.target + i] = from[at.source + sources[i]];
  });
}

#else

/// So many points share each load from the table.
inline constexpr int kBatch = 4;

HWY_INLINE void shuffle_batch(const ShuffleTable& table, const std::byte* const (&from)[kBatch],
                              std::byte* const (&to)[kBatch], const Offsets& ahead) {
  using D = Bytes<ShuffleTable::kPieceBytes>;
  const D d;
  const ShuffleTable::Lookup* first = table.lookups.begin();
  for (const ShuffleTable::Piece piece : table.pieces) {
    if (ahead.target != 0) {
      for (const std::byte* source : from) prefetch(source, first->source + ahead.source);
      for (const std::byte* target : to) prefetch(target, piece.target + ahead.target);
    }
    const ShuffleTable::Lookup* end = first + piece.lookups;
    for (int64_t part = 0; part < ShuffleTable::kPieceBytes; part += kLanes<D>) {
      const auto look_up = [&](const ShuffleTable::Lookup& lookup, int i) HWY_ATTR {
        const auto* block = reinterpret_cast<const uint8_t*>(from[i] + lookup.source);
        return hn::TableLookupBytesOr0(hn::LoadDup128(d, block),
                                       hn::LoadU(d, lookup.indices.data() + part));
      };
      hn::Vec<D> v[kBatch];
      for (int i = 0; i < kBatch; ++i) v[i] = look_up(*first, i);
      for (const auto* lookup = first + 1; lookup != end; ++lookup) {
        for (int i = 0; i < kBatch; ++i) v[i] = hn::Or(v[i], look_up(*lookup, i));
      }
      for (int i = 0; i < kBatch; ++i) store_raw(d, v[i], to[i] + piece.target + part);
    }
    first = end;
  }
}

// Batches run on from one row into the next, since rows are often shorter than a batch. The last
// batch repeats its last point.
inline void shuffle_points(const MoveCall& call) {
  const ShuffleTable& table = *call.table;
  const Loop rows = call.nest.rows();
  const Loop lanes = call.nest.lanes();
  const Offsets next_row = rows.stride + lanes.stride * (1 - lanes.count);
  const Offsets ahead = call.ahead;
  Cursor outer(call.nest, 2);
  do {
    const std::byte* source = call.source + outer.at().source;
    std::byte* target = call.target + outer.at().target;
    int64_t lane = 0;
    for (int64_t left = rows.count * lanes.count; left > 0;) {
      const std::byte* from[kBatch];
      std::byte* to[kBatch];
#pragma GCC unroll 4
      for (int i = 0; i < kBatch; ++i) {
        from[i] = source;
        to[i] = target;
        if (--left <= 0) continue;
        if (++lane < lanes.count) {
          source += lanes.stride.source;
          target += lanes.stride.target;
        } else {
          lane = 0;
          source += next_row.source;
          target += next_row.target;
        }
      }
      shuffle_batch(table, from, to, ahead);
    }
  } while (advance(outer));
}

#endif

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
