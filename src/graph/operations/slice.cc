// Slices, and their gradient.

#include <algorithm>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "graph/base/backward.h"
#include "graph/base/copies.h"
#include "graph/operations/operations.h"
#include "ops/elements.h"

namespace poolkit::graph {
namespace {

struct Range {
  int64_t start;
  int64_t count;
  int64_t step;
};

using Ranges = std::vector<Range>;

Range range_of(int64_t extent, int64_t start, int64_t stop, int64_t step) {
  if (extent == kUnknownExtent) return {0, kUnknownExtent, 1};
  const int64_t shift = step > 0 ? 0 : -1;
  const auto clamped = [&](int64_t position) {
    return std::clamp(position < 0 ? position + extent : position, shift, extent + shift);
  };
  const Wide direction = step > 0 ? 1 : -1;
  const Wide distance = direction * (clamped(stop) - clamped(start));
  const auto count =
      static_cast<int64_t>(ceil_divide(std::max<Wide>(distance, 0), direction * step));
  return {count > 0 ? clamped(start) : 0, count, count > 1 ? step : 1};
}

Result<SliceOptions> with_list(SliceOptions options, std::string_view name, const PerAxis& values) {
  PerAxis* list = name == "starts"  ? &options.starts
                  : name == "stops" ? &options.stops
                  : name == "steps" ? &options.steps
                                    : nullptr;
  if (list == nullptr) return unknown_argument(name);
  *list = values;
  return options;
}

// What is taken along each axis.
Result<Ranges> ranges_of(const Shape& shape, SliceOptions options,
                         const PendingArguments& pending = {}) {
  int64_t count = std::ssize(options.axes);
  for (const PendingArgument& list : pending) {
    if (list.length == kUnknownExtent) {
      return invalid({std::string(list.name)}, "must have a known length");
    }
    options = with_list(options, list.name, list.stand_in(1)).value();
  }
  if (count == 0) count = std::ssize(options.starts);
  if (options.steps.empty()) options.steps.assign(count, 1);
  for (const auto& [name, list] : {std::pair{"starts", &options.starts},
                                   {"stops", &options.stops},
                                   {"steps", &options.steps}}) {
    if (std::ssize(*list) == count) continue;
    return invalid({name}, "must have " + std::to_string(count) +
                               " values, one for each axis, but has " +
                               std::to_string(list->size()));
  }

  Ranges ranges;
  for (const int64_t extent : shape) ranges.push_back({0, extent, 1});
  uint32_t seen = 0;
  for (int i = 0; i < count; ++i) {
    const auto axis =
        axis_within("axes", options.axes.empty() ? i : options.axes[i], std::ssize(shape));
    if (!axis.ok()) return axis.status();
    if ((seen >> *axis) % 2 == 1) {
      return invalid({"axes"}, "must differ but are " + list_text(options.axes));
    }
    seen |= 1U << *axis;
    if (options.steps[i] == 0) return invalid({"steps", *axis, 0}, "must be non-zero");
    ranges[*axis] = range_of(pending.empty() ? shape[*axis] : kUnknownExtent, options.starts[i],
                             options.stops[i], options.steps[i]);
  }
  return ranges;
}

Shape shape_of(const Ranges& ranges) {
  Shape shape;
  for (const Range& range : ranges) shape.push_back(range.count);
  return shape;
}

// The loops and the offset that copy a slice out of its tensor.
struct SliceCopy {
  SliceCopy(const Shape& whole, const Ranges& ranges) {
    const StrideArray from = row_major_strides(whole);
    const StrideArray to = row_major_strides(shape_of(ranges));
    for (size_t axis = 0; axis < ranges.size(); ++axis) {
      loops.push_back({ranges[axis].count, ranges[axis].step * from[axis], to[axis]});
      offset += ranges[axis].start * from[axis];
    }
  }

  CopyLoops loops;
  int64_t offset = 0;
};

class Slicing : public Operation {
 public:
  explicit Slicing(SliceOptions options) : options_(std::move(options)) {}

  std::string settings() const override {
    return "starts=" + list_text(options_.starts) + " stops=" + list_text(options_.stops) +
           " steps=" + list_text(options_.steps) + " axes=" + list_text(options_.axes);
  }

  Result<OperationPtr> with_argument(std::string_view name, const PerAxis& values) const override {
    auto options = with_list(options_, name, values);
    if (!options.ok()) return std::move(options).status();
    return with_options(std::move(options).value());
  }

 protected:
  virtual OperationPtr with_options(SliceOptions options) const = 0;

  const SliceOptions& options() const { return options_; }
  SliceCopy copy_of_slice(const Shape& whole) const {
    return {whole, ranges_of(whole, options_).value()};
  }

 private:
  SliceOptions options_;
};

// Takes (dy, x, a zero), and puts dy where the slice of x came from.
class SliceGrad final : public Slicing {
 public:
  using Slicing::Slicing;

  std::string_view kind() const override { return "slice_grad"; }
  bool reads_only_shape(int input) const override { return input == 1; }

  Result<Types> infer(const Types& inputs, const PendingArguments& pending) const override {
    const auto ranges = ranges_of(inputs[1].shape, options(), pending);
    if (!ranges.ok()) return ranges.status();
    Shape part = shape_of(*ranges);
    POOLKIT_RETURN_IF_ERROR(refine("dy", part, inputs[0].shape));
    return Types{{inputs[0].dtype, inputs[1].shape}};
  }

  Result<Kernel> plan(const Types& inputs, const Types& outputs, Device /*device*/) const override {
    CopyLoops zeros;
    zeros.push_back({element_count(outputs[0].shape), 0, 1});
    // A target's strides must be positive, so a reversed axis is walked from its other end.
    SliceCopy copy = copy_of_slice(inputs[1].shape);
    int64_t source_offset = 0;
    for (CopyLoop& loop : copy.loops) {
      std::swap(loop.source_stride, loop.target_stride);
      if (loop.target_stride > 0) continue;
      source_offset += (loop.count - 1) * loop.source_stride;
      copy.offset += (loop.count - 1) * loop.target_stride;
      loop = {loop.count, -loop.source_stride, -loop.target_stride};
    }
    return Kernel{"copy", [zeros, copy, source_offset](NodeCall& call) -> Status {
                    const auto dx = call.output();
                    if (!dx.ok()) return dx.status();
                    const ConstTensorView& dy = call.inputs()[0];
                    const int size = size_of(dy.dtype);
                    POOLKIT_RETURN_IF_ERROR(copy_elements(zeros, size, call.inputs()[2].data,
                                                          dx->data, call.device(), call.options()));
                    if (element_count(dy.shape) == 0) return {};
                    return copy_elements(
                        copy.loops, size,
                        static_cast<const std::byte*>(dy.data) + source_offset * size,
                        static_cast<std::byte*>(dx->data) + copy.offset * size, call.device(),
                        call.options());
                  }};
  }

  Status gradient(Backward& backward) const override {
    return backward.give(0, backward.add_with_arguments(make_slice(options()), {backward.seed()}));
  }

 private:
  OperationPtr with_options(SliceOptions options) const override {
    return std::make_shared<const SliceGrad>(std::move(options));
  }
};

class Slice final : public Slicing {
 public:
  using Slicing::Slicing;

  std::string_view kind() const override { return "slice"; }

  Result<Types> infer(const Types& inputs, const PendingArguments& pending) const override {
    const auto ranges = ranges_of(inputs[0].shape, options(), pending);
    if (!ranges.ok()) return ranges.status();
    return Types{{inputs[0].dtype, shape_of(*ranges)}};
  }

  Result<Kernel> plan(const Types& inputs, const Types& /*outputs*/,
                      Device /*device*/) const override {
    const SliceCopy copy = copy_of_slice(inputs[0].shape);
    return copy_kernel(copy.loops, copy.offset);
  }

  Status gradient(Backward& backward) const override {
    const Value x = backward.input(0);
    return backward.give(
        0, backward.add_with_arguments(std::make_shared<const SliceGrad>(options()),
                                       {backward.seed(), x, backward.zero(x.dtype())}));
  }

 private:
  OperationPtr with_options(SliceOptions options) const override {
    return make_slice(std::move(options));
  }
};

}  // namespace

OperationPtr make_slice(SliceOptions options) {
  return std::make_shared<const Slice>(std::move(options));
}

}  // namespace poolkit::graph
