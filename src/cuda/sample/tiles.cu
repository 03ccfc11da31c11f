// Computes the boxes' bounds and chooses the tiles for cuda/sample/tiles.cuh.

#include "cuda/sample/tiles.cuh"

#include <cmath>

#include "core/errors.h"

namespace poolkit::cuda {
namespace {

struct FindBoxBounds {
  static constexpr std::string_view kName = "find_box_bounds";
  static constexpr int kThreads = 64;

  __device__ void operator()(int64_t block) const {
    const int64_t number = block * kThreads + thread_index();
    if (number >= call.boxes.count) return;
    const Box box = call.boxes.read(number);
    BoxBounds reach{};
    if (box.valid) {
      reach = {box.image, call.samples(call.rows, box).reach(),
               call.samples(call.columns, box).reach()};
      atomicMax(&ranges[box.image].from_last,
                static_cast<unsigned long long>(call.boxes.count - number));
      atomicMax(&ranges[box.image].end, static_cast<unsigned long long>(number) + 1);
    }
    box_bounds[number] = reach;
  }

  SampleCall call;
  BoxRange* ranges;
  BoxBounds* box_bounds;
};

}  // namespace

Result<BoxBoundsTable> find_box_bounds(const Context& context, const SampleCall& call) {
  const Wide range_bytes = Wide{call.boxes.images} * sizeof(BoxRange);
  const Wide bytes = range_bytes + Wide{call.boxes.count} * sizeof(BoxBounds);
  if (bytes > INT64_MAX) return out_of_memory();
  auto memory = Scratch::of<std::byte>(context, static_cast<int64_t>(bytes));
  if (!memory.ok()) return memory.status();
  auto* ranges = memory->as<BoxRange>();
  auto* box_bounds = reinterpret_cast<BoxBounds*>(ranges + call.boxes.images);
  POOLKIT_RETURN_IF_ERROR(fill_bytes(context, ranges, 0, static_cast<size_t>(range_bytes)));
  POOLKIT_RETURN_IF_ERROR(launch(context, FindBoxBounds{call, ranges, box_bounds},
                                 ceil_divide<int64_t>(call.boxes.count, FindBoxBounds::kThreads)));
  return BoxBoundsTable{std::move(memory).value(), ranges, box_bounds};
}

ImageTiles::ImageTiles(const SampleCall& call, const BoxBoundsTable& boxes, int channels_per_thread)
    : ranges_(boxes.ranges),
      box_bounds_(boxes.box_bounds),
      boxes_(call.boxes.count),
      rows_(call.rows.pixels),
      columns_(call.columns.pixels) {
  const auto [groups, lanes] = split_channels(call, channels_per_thread, kWarp);
  const int64_t pixels = kThreads / lanes;
  // A square tile overlaps the fewest boxes, but with the channels first a warp should write along
  // one row.
  const int64_t side = lanes == 1 ? kWarp : std::lround(std::sqrt(2 * pixels));
  const int64_t width = std::min(columns_, std::max(side, pixels / rows_));
  height_ = static_cast<int>(pixels / width);
  groups_ = Divider<int64_t>(groups);
  down_ = Divider<int64_t>(ceil_divide<int64_t>(rows_, height_));
  across_ = Divider<int64_t>(ceil_divide(columns_, width));
  lanes_ = Divider<int>(lanes);
  width_ = Divider<int>(width);
  blocks_ = call.boxes.images * groups * down_.divisor() * across_.divisor();
}

}  // namespace poolkit::cuda
