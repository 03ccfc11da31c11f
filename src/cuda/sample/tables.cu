// Fills the tables of taps. Each thread finds its slots by a formula, with no prefix sum. Bins are
// ordered along an axis, so a slot index that grows with both the pixel and the bin belongs to one
// thread only.

#include "cuda/sample/tables.cuh"

#include <algorithm>

#include "core/errors.h"
#include "cuda/device/divider.cuh"
#include "cuda/runtime/launch.cuh"

namespace poolkit::cuda {
namespace {

// Up to this many bins, rounding cannot put the samples of a region's bins out of order by as much
// as a pixel, however far away the box starts.
constexpr int64_t kMaxOrderedBins = 1024;

// A bin's pairs start at `taps_per_pixel * its first pixel / 2 + pairs_per_bin * bin`.
struct PairSpacing {
  int64_t taps_per_pixel;
  int64_t pairs_per_bin;
  int64_t pairs;
};

PairSpacing pair_spacing(const Sampling& sampling, const SampleAxis& axis) {
  // The extra pairs that a bin may need for the pixels at its two ends.
  constexpr int64_t kEndPairs = 4;
  const int64_t taps = sampling.linear() ? 1 : sampling.rule == SampleRule::max ? 4 : 2;
  const int64_t shared = taps * axis.pixels / 2;
  if (sampling.ratio == 0) return {taps, kEndPairs, shared + kEndPairs * axis.bins};
  const int64_t max_pairs = std::min(sampling.ratio, shared + kEndPairs);
  return {0, max_pairs, max_pairs * axis.bins};
}

// How many of each box's entries and items belong to one axis.
struct AxisCapacity {
  SampleAxis axis;
  int64_t entries;
  int64_t items;
  PairSpacing spacing;
};

AxisCapacity capacity_of(const SampleCall& call, const SampleAxis& axis) {
  if (call.kind != SampleKind::forward) {
    return {axis, axis.pixels, axis.pixels + PixelEntry::kWeightStride * axis.bins, {}};
  }
  const PairSpacing spacing = pair_spacing(call.sampling, axis);
  return {axis, axis.bins, spacing.pairs, spacing};
}

template <class Real>
__device__ BinEntry fill_entry(const AxisSamples& samples, const AxisCapacity& capacity,
                               bool linear, int bin, int first_item, TapPair<Real>* items) {
  int first = 0;
  int taps = 0;
  TapPair<Real> pair{};
  const bool has_zero = samples.for_each_tap(bin, [&](int64_t wide_pixel, double wide_weight) {
    const auto pixel = static_cast<int>(wide_pixel);
    const auto weight = static_cast<Real>(wide_weight);
    if (taps == 0) {
      first = static_cast<int>(capacity.spacing.taps_per_pixel * pixel / 2 +
                               capacity.spacing.pairs_per_bin * bin);
    }
    // The spacing rules this out, but memory safety should not rest on rounding.
    if (first + taps / 2 >= capacity.items) return;
    if (taps % 2 == 1) {
      pair = {{pair.pixels[0], pixel}, {pair.weights[0], weight}};
    } else if (linear) {
      pair = {{pixel, TapPair<Real>::kNoPixel}, {weight, Real{-0.0F}}};
    } else {
      pair = {{pixel, pixel}, {weight, weight}};
    }
    items[first_item + first + taps++ / 2] = pair;
  });
  return {first_item + first, (taps + 1) / 2, 0, has_zero ? 1 : 0};
}

template <class Real>
__device__ PixelEntry fill_entry(const AxisSamples& samples, const AxisCapacity& capacity,
                                 int pixel, int first_item, Real* items) {
  PixelEntry entry{};
  if (!samples.reach().has(pixel)) return entry;
  const int64_t rank = samples.flipped() ? capacity.axis.pixels - 1 - pixel : pixel;
  const Span near = samples.bins_near({pixel, pixel + 1});
  for (int64_t bin = near.begin; bin < near.end; ++bin) {
    const double weight = samples.weight_on(bin, pixel);
    if (weight < 0 && entry.bins == 0) continue;
    if (weight < 0) break;
    const auto item = static_cast<int>(first_item + rank + PixelEntry::kWeightStride * bin);
    if (entry.bins++ == 0) entry = {static_cast<int>(bin), 1, item, 0};
    items[item] = static_cast<Real>(weight);
  }
  return entry;
}

// A thread for each entry.
template <class Entry, class Item>
struct Tabulate {
  static constexpr std::string_view kName = "sample_table";
  static constexpr int kThreads = 64;

  __device__ void operator()(int64_t block) const {
    const int64_t point = block * kThreads + thread_index();
    if (point >= points) return;
    const auto [number, entry_in_box] = entries_per_box.divmod(static_cast<int>(point));
    const bool across = entry_in_box >= capacities[0].entries;
    const AxisCapacity& capacity = capacities[across ? 1 : 0];
    const auto index =
        static_cast<int>(across ? entry_in_box - capacities[0].entries : entry_in_box);
    const auto first_item = static_cast<int>(number * (capacities[0].items + capacities[1].items) +
                                             (across ? capacities[0].items : 0));
    const Box box = call.boxes.read(number);
    Entry entry{};
    if constexpr (std::is_same_v<Entry, BinEntry>) {
      if (box.valid) {
        entry = fill_entry(call.samples(capacity.axis, box), capacity, call.sampling.linear(),
                           index, first_item, items);
      }
      entry.image = box.valid ? static_cast<int>(box.image) : -1;
    } else if (box.valid) {
      entry = fill_entry(call.samples(capacity.axis, box), capacity, index, first_item, items);
    }
    store(entries + point, entry);
  }

  SampleCall call;
  std::array<AxisCapacity, 2> capacities;
  Divider<int> entries_per_box;
  int64_t points;
  Entry* entries;
  Item* items;
};

template <class Entry, class Item>
Result<TapTable<Entry, Item>> tabulate(const Context& context, const SampleCall& call) {
  const std::array capacities{capacity_of(call, call.rows), capacity_of(call, call.columns)};
  const int64_t entries_per_box = capacities[0].entries + capacities[1].entries;
  const int64_t points = call.boxes.count * entries_per_box;
  const int64_t item_count = call.boxes.count * (capacities[0].items + capacities[1].items);
  auto memory = Scratch::of<std::byte>(context, points * sizeof(Entry) + item_count * sizeof(Item));
  if (!memory.ok()) return memory.status();
  auto* entries = memory->template as<Entry>();
  auto* items = reinterpret_cast<Item*>(entries + points);
  using Kernel = Tabulate<Entry, Item>;
  POOLKIT_RETURN_IF_ERROR(launch(
      context, Kernel{call, capacities, Divider<int>(entries_per_box), points, entries, items},
      ceil_divide<int64_t>(points, Kernel::kThreads)));
  return TapTable<Entry, Item>{std::move(memory).value(), entries, items};
}

}  // namespace

bool can_tabulate(const Context& context, const SampleCall& call) {
  const bool forward = call.kind == SampleKind::forward;
  const bool needs_order = !call.sampling.crops() && (!forward || call.sampling.ratio == 0);
  Wide entries = 0;
  Wide items = 0;
  for (const SampleAxis& axis : {call.rows, call.columns}) {
    if (!context.fits_int32(std::max(axis.pixels, axis.bins))) return false;
    if (needs_order && axis.bins > kMaxOrderedBins) return false;
    const AxisCapacity capacity = capacity_of(call, axis);
    entries += Wide{call.boxes.count} * capacity.entries;
    items += Wide{call.boxes.count} * capacity.items;
  }
  if (std::max(entries, items) > INT32_MAX) return false;
  const size_t item_bytes = call.sampling.narrow
                                ? (forward ? sizeof(TapPair<float>) : sizeof(float))
                                : (forward ? sizeof(TapPair<double>) : sizeof(double));
  const int64_t crop_bytes =
      call.boxes.count * call.channels * call.rows.bins * call.columns.bins * size_of(call.y.dtype);
  return entries * kPackBytes + items * item_bytes <= std::max(kSampleScratchBytes, crop_bytes);
}

template <class Real>
Result<TapTable<BinEntry, TapPair<Real>>> tabulate_bins(const Context& context,
                                                        const SampleCall& call) {
  return tabulate<BinEntry, TapPair<Real>>(context, call);
}

template <class Real>
Result<TapTable<PixelEntry, Real>> tabulate_pixels(const Context& context, const SampleCall& call) {
  return tabulate<PixelEntry, Real>(context, call);
}

template Result<TapTable<BinEntry, TapPair<float>>> tabulate_bins(const Context&,
                                                                  const SampleCall&);
template Result<TapTable<BinEntry, TapPair<double>>> tabulate_bins(const Context&,
                                                                   const SampleCall&);
template Result<TapTable<PixelEntry, float>> tabulate_pixels(const Context&, const SampleCall&);
template Result<TapTable<PixelEntry, double>> tabulate_pixels(const Context&, const SampleCall&);

}  // namespace poolkit::cuda
