#include "core/shape.h"
#include "graph/base/backward.h"
#include "graph/operations/operations.h"
#include "graph/operations/permutation.h"

namespace poolkit::graph {
namespace {

class Transpose final : public Operation {
 public:
  explicit Transpose(PerAxis axes) : axes_(std::move(axes)) {}

  std::string_view kind() const override { return "transpose"; }
  std::string settings() const override { return "axes=" + list_text(axes_); }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    const Shape& shape = inputs[0].shape;
    Shape result;
    uint32_t seen = 0;
    for (const int64_t written : axes_) {
      const auto axis = axis_within("axes", written, std::ssize(shape));
      if (!axis.ok()) return axis.status();
      seen |= 1U << *axis;
      result.push_back(shape[*axis]);
    }
    if (result.size() == shape.size() && seen + 1 == 1U << shape.size()) {
      return Types{{inputs[0].dtype, result}};
    }
    return invalid({"axes"}, "must name each of the " + std::to_string(shape.size()) +
                                 " axes once but are " + list_text(axes_));
  }

  Result<Kernel> plan(const Types& inputs, const Types& /*outputs*/,
                      Device /*device*/) const override {
    return permutation_kernel(permutation(inputs[0]));
  }

  bool permutes() const override { return true; }

  CopyLoops permutation(const TensorType& input) const override {
    const StrideArray strides = row_major_strides(input.shape);
    CopyLoops loops;
    int64_t target_stride = 1;
    for (auto i = std::ssize(axes_) - 1; i >= 0; --i) {
      loops.push_back({input.shape[source_of(i)], strides[source_of(i)], target_stride});
      target_stride *= loops.back().count;
    }
    return loops;
  }

  Status gradient(Backward& backward) const override {
    PerAxis inverse(axes_.size());
    for (int i = 0; i < std::ssize(axes_); ++i) inverse[source_of(i)] = i;
    return backward.give(0, backward.add(make_transpose(inverse), {backward.seed()}));
  }

 private:
  int64_t source_of(int64_t axis) const {
    return axes_[axis] < 0 ? axes_[axis] + std::ssize(axes_) : axes_[axis];
  }

  PerAxis axes_;
};

}  // namespace

OperationPtr make_transpose(PerAxis axes) {
  return std::make_shared<const Transpose>(std::move(axes));
}

}  // namespace poolkit::graph
