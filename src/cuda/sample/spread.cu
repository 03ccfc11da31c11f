// The image's gradient under a linear rule, from a table of the bins that weigh each row and
// column.

#include "cuda/sample/tables.cuh"
#include "cuda/sample/tiles.cuh"

namespace poolkit::cuda {
namespace {

// Enough to pay for looking up a box.
constexpr int kTableGradChannels = 8;

template <class T, int kLength>
struct Spread {
  static constexpr std::string_view kName = "sample_spread";
  static constexpr int kThreads = Tiles::kThreads;
  // The most at which nothing spills.
  static constexpr int kResidentBlocks = sizeof(T) == 8 ? 2 : sizeof(T) * kLength == 2 ? 3 : 4;

  using Real = WorkType<T>;
  using Share = ChannelShare<kLength, kTableGradChannels / kLength>;
  using Sums = BlockedSums<Real, kTableGradChannels, kThreads, Tiles::kSharedBytes>;

  __device__ void operator()(int64_t block) const {
    const Seat seat = tiles.seat(block);
    const Share share(static_cast<int>(seat.group), seat.lane, tiles.lanes(), channels);
    const bool owns = seat.has_pixel && !share.empty();
    const T* crops = owns ? share.origin(reinterpret_cast<const T*>(dy.data), dy) : nullptr;
    const auto offsets = share.offsets(dy);
    const auto row = static_cast<int>(seat.row);
    const auto column = static_cast<int>(seat.column);
    Sums sums(0);
    tiles.for_each_box(seat.tile, owns, [&](int64_t number) {
      const auto box = static_cast<int>(number);
      const auto down = load_input<PixelEntry>(entries + (box * entries_per_box + row));
      const auto across = load_input<PixelEntry>(entries + (box * entries_per_box + rows + column));
      if (down.bins == 0 || across.bins == 0) return;
      const T* crop = opaque(crops + box * dy.item_stride);
      POOLKIT_NO_UNROLL
      for (int i = 0; i < down.bins; ++i) {
        const Real row_weight = weight(down, i);
        const int line = (down.first_bin + i) * static_cast<int>(dy.row_stride);
        POOLKIT_NO_UNROLL
        for (int j = 0; j < across.bins; ++j) {
          const int bin = line + (across.first_bin + j) * static_cast<int>(dy.column_stride);
          const auto packs = Share::read(crop + bin, offsets);
          const Real both = row_weight * weight(across, j);
          POOLKIT_UNROLL
          for (int k = 0; k < kTableGradChannels; ++k) {
            sums.block[k] = std::fma(both, Share::value(packs, k), sums.block[k]);
          }
          sums.count(1);
        }
      }
    });
    if (!owns) return;
    sums.finish();
    share.template write<T>(dx, dx.at(seat.tile.image, 0, row, column), sums.block);
  }

  __device__ Real weight(const PixelEntry& entry, int bin) const {
    return load_input<Real>(weights + (entry.first_weight + PixelEntry::kWeightStride * bin));
  }

  Tiles tiles;
  Pixels dy;
  Pixels dx;
  const PixelEntry* entries;
  const Real* weights;
  int channels;
  int rows;
  int entries_per_box;
};

template <class T, int kLength>
Status spread(const Context& context, const SampleCall& call) {
  const auto boxes = place_boxes(context, call);
  if (!boxes.ok()) return boxes.status();
  const auto table = tabulate_pixels<WorkType<T>>(context, call);
  if (!table.ok()) return table.status();
  const Spread<T, kLength> kernel{Tiles(call, *boxes, kTableGradChannels),
                                  call.y,
                                  call.gradient,
                                  table->entries,
                                  table->items,
                                  static_cast<int>(call.channels),
                                  static_cast<int>(call.rows.pixels),
                                  static_cast<int>(call.rows.pixels + call.columns.pixels)};
  return launch(context, kernel, kernel.tiles.blocks(), Spread<T, kLength>::Sums::kSharedBytes);
}

}  // namespace

Status spread_bins(const Context& context, const SampleCall& call, bool packs) {
  return for_floating_type(call.y.dtype, [&]<class T>(Tag<T>) {
    if constexpr (!std::is_same_v<T, double>) {
      if (packs) return spread<T, kPackLength<T>>(context, call);
    }
    return spread<T, 1>(context, call);
  });
}

}  // namespace poolkit::cuda
