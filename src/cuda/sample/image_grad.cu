// The image's gradient under a linear rule, from a table of the bins that read each row and column.

#include "cuda/sample/tables.cuh"
#include "cuda/sample/tiles.cuh"

namespace poolkit::cuda {
namespace {

// Enough channels to amortize looking up a box.
constexpr int kTableGradChannels = 8;

template <class T, int kLength>
struct ImageGrad {
  static constexpr std::string_view kName = "sample_image_grad";
  static constexpr int kThreads = ImageTiles::kThreads;
  // The maximum at which nothing spills.
  static constexpr int kResidentBlocks = sizeof(T) == 8 ? 2 : sizeof(T) * kLength <= 4 ? 3 : 4;

  using Real = ComputeType<T>;
  using Channels = ThreadChannels<kLength, kTableGradChannels / kLength>;
  using Sums = BlockedSums<Real, kTableGradChannels, kThreads, ImageTiles::kSharedBytes>;

  __device__ void operator()(int64_t block) const {
    const ThreadPixel own = tiles.own(block);
    const Channels own_channels(static_cast<int>(own.group), own.lane, tiles.lanes(), channels);
    const bool owns = own.has_pixel && !own_channels.empty();
    const T* crops = owns ? own_channels.origin(reinterpret_cast<const T*>(dy.data), dy) : nullptr;
    const auto offsets = own_channels.offsets(dy);
    const auto row = static_cast<int>(own.row);
    const auto column = static_cast<int>(own.column);
    Sums sums(0);
    tiles.for_each_box(own.tile, owns, [&](int64_t number) {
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
          const auto packs = Channels::read(crop + bin, offsets);
          const Real both = row_weight * weight(across, j);
          POOLKIT_UNROLL
          for (int k = 0; k < kTableGradChannels; ++k) {
            sums.block[k] = std::fma(both, Channels::value(packs, k), sums.block[k]);
          }
          sums.count(1);
        }
      }
    });
    if (!owns) return;
    sums.finish();
    own_channels.template write<T>(dx, dx.at(own.tile.image, 0, row, column), sums.block);
  }

  __device__ Real weight(const PixelEntry& entry, int bin) const {
    return load_input<Real>(weights + (entry.first_weight + PixelEntry::kWeightStride * bin));
  }

  ImageTiles tiles;
  ImageView dy;
  ImageView dx;
  const PixelEntry* entries;
  const Real* weights;
  int channels;
  int rows;
  int entries_per_box;
};

template <class T, int kLength>
Status launch_image_grad(const Context& context, const SampleCall& call) {
  const auto boxes = find_box_bounds(context, call);
  if (!boxes.ok()) return boxes.status();
  const auto table = tabulate_pixels<ComputeType<T>>(context, call);
  if (!table.ok()) return table.status();
  const ImageGrad<T, kLength> kernel{ImageTiles(call, *boxes, kTableGradChannels),
                                     call.y,
                                     call.gradient,
                                     table->entries,
                                     table->items,
                                     static_cast<int>(call.channels),
                                     static_cast<int>(call.rows.pixels),
                                     static_cast<int>(call.rows.pixels + call.columns.pixels)};
  return launch(context, kernel, kernel.tiles.blocks(), ImageGrad<T, kLength>::Sums::kSharedBytes);
}

}  // namespace

Status image_grad_from_table(const Context& context, const SampleCall& call, bool packs) {
  return for_floating_type(call.y.dtype, [&]<class T>(Tag<T>) {
    if constexpr (!std::is_same_v<T, double>) {
      if (packs) return launch_image_grad<T, kPackLength<T>>(context, call);
    }
    return launch_image_grad<T, 1>(context, call);
  });
}

}  // namespace poolkit::cuda
