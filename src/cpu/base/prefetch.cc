// Splits a tile's memory into streams, and sets the rate at which they are prefetched.

#include "cpu/base/prefetch.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <utility>

#include "core/arithmetic.h"
#include "core/fork.h"
#include "cpu/base/nest.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/base/tiling.h"

namespace poolkit::cpu {
namespace {

constexpr int64_t kLine = kCacheLine;
constexpr int64_t kMinRunBytes = 8 * kLine;

thread_local TilePrefetcher* current_prefetcher = nullptr;

int64_t l2_bytes() {
  return made_once([] {
    int64_t reported = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    return reported > 0 ? std::clamp<int64_t>(reported, 256 << 10, 2 << 20) : 1 << 20;
  });
}

}  // namespace

bool needs_prefetching(double bytes, bool uses_scratch) {
  constexpr int64_t kL3Share = 14 << 20;
  return bytes > static_cast<double>(uses_scratch ? 4 * l2_bytes() : kL3Share);
}

void PrefetchList::add(const void* origin, int rank, const Index& count, const Index& stride,
                       int64_t unit, int64_t element_bytes) {
  auto lowest = reinterpret_cast<uintptr_t>(origin);
  LoopSet loops;
  for (int axis = 0; axis < rank; ++axis) {
    if (count[axis] <= 0) return;
    if (count[axis] == 1 || stride[axis] == 0) continue;
    if (stride[axis] < 0) lowest += stride[axis] * unit * (count[axis] - 1);
    loops.push_back({count[axis], {std::abs(stride[axis]) * unit}});
  }
  const Nest nest = nest_in_order_of(&Offsets::source, loops);

  // A run includes gaps that are too short to skip a cache line.
  int64_t bytes = element_bytes;
  int depth = nest.depth();
  for (; depth > 0 && nest[depth - 1].stride.source <= bytes + kLine; --depth) {
    bytes += nest[depth - 1].stride.source * (nest[depth - 1].count - 1);
  }
  int64_t runs = 1;
  for (int level = 0; level < depth && runs <= kMaxRuns; ++level)
    runs *= std::min<int64_t>(nest[level].count, kMaxRuns + 1);
  // Two tiles and some scratch have to fit in L2.
  const int64_t room = l2_bytes() * 2 / 5 - bytes_;
  if (bytes < kMinRunBytes || count_ + runs > kMaxRuns || bytes > room / runs) return;
  Cursor cursor(nest, nest.depth() - depth);
  do {
    runs_[count_++] = {lowest + cursor.at().source, bytes};
  } while (cursor.next());
  bytes_ += runs * bytes;
}

TilePrefetcher::TilePrefetcher() : outer_(std::exchange(current_prefetcher, this)) {}

TilePrefetcher::~TilePrefetcher() { current_prefetcher = outer_; }

TilePrefetcher* TilePrefetcher::current() { return current_prefetcher; }

void TilePrefetcher::set_next_tile(const PrefetchList& next) {
  const int64_t work = granted_ - credit_;
  granted_ = credit_ = offset_ = 0;
  period_ = kIdlePeriod;
  streams_ = end_ = pieces_.data();
  if (work <= 0 || next.count_ == 0) return;

  // The streams advance together, so all pieces have one length. The last piece of a run overlaps
  // the one before it.
  const auto runs = std::span(next.runs_).first(next.count_);
  const int64_t shortest = std::ranges::min(runs, {}, &PrefetchList::Run::bytes).bytes;
  constexpr int64_t kMaxPieceBytes = 8 << 10;
  const int64_t even = even_part(shortest, kMaxPieceBytes);
  const int64_t min_piece = ceil_divide<int64_t>(next.bytes_, kMaxPieces - PrefetchList::kMaxRuns);
  piece_bytes_ = ceil_divide(std::max(even, min_piece), kRequestBytes) * kRequestBytes;
  std::array<uintptr_t, kMaxPieces> in_order;
  int count = 0;
  for (const auto& [start, bytes] : runs) {
    for (int64_t at = 0; at < bytes; at += piece_bytes_) {
      in_order[count++] = start + std::min(at, std::max<int64_t>(bytes - piece_bytes_, 0));
    }
  }
  // Each stream takes its share of the pieces, in order.
  const int rounds = ceil_divide(count, kStreams);
  for (int i = 0; i < rounds * kStreams; ++i) {
    pieces_[i] = in_order[std::min(i % kStreams * rounds + i / kStreams, count - 1)];
  }
  end_ = streams_ + rounds * kStreams;
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): there is a run, and no run is empty.
  period_ = std::max<int64_t>(work / (rounds * (piece_bytes_ / kRequestBytes)), 1);
}

}  // namespace poolkit::cpu
