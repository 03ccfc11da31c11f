// Concatenation, and its gradient.

#include <span>

#include "core/shape.h"
#include "graph/base/backward.h"
#include "graph/operations/operations.h"
#include "ops/elements.h"

namespace poolkit::graph {
namespace {

Result<TensorType> joined(std::span<const TensorType> parts, int64_t written_axis) {
  TensorType whole = parts[0];
  const auto axis = axis_within("axis", written_axis, std::ssize(whole.shape));
  if (!axis.ok()) return axis.status();
  int64_t total = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    whole.shape[*axis] = kUnknownExtent;
    POOLKIT_RETURN_IF_ERROR(refine("value " + std::to_string(i), whole, parts[i]));
    const int64_t extent = whole.shape[*axis];
    if (extent == kUnknownExtent || total == kUnknownExtent) {
      total = kUnknownExtent;
    } else if (__builtin_add_overflow(total, extent, &total)) {
      return invalid({"output shape", *axis}, "overflows 63 bits");
    }
  }
  whole.shape[*axis] = total;
  return whole;
}

// Copies consecutive parts into the concatenated tensor, or out of it.
class PartCopier {
 public:
  PartCopier(const ConstTensorView& whole, int64_t axis, const NodeCall& call)
      : whole_(static_cast<std::byte*>(const_cast<void*>(whole.data.get()))),
        size_(size_of(whole.dtype)),
        axis_(axis < 0 ? axis + std::ssize(whole.shape) : axis),
        row_(row_of(whole.shape)),
        call_(call) {}

  Status join(const ConstTensorView& part) {
    if (element_count(part.shape) == 0) return {};
    return copy(part.shape, part.data, row_of(part.shape), next(part.shape), row_);
  }

  Status split(const TensorView& part) {
    if (element_count(part.shape) == 0) return {};
    return copy(part.shape, next(part.shape), row_, part.data, row_of(part.shape));
  }

 private:
  int64_t row_of(const Shape& shape) const { return product_of(shape, axis_, std::ssize(shape)); }
  std::byte* next(const Shape& part) {
    return std::exchange(whole_, whole_ + row_of(part) * size_);
  }

  Status copy(const Shape& part, const void* source, int64_t source_row, void* target,
              int64_t target_row) const {
    CopyLoops loops;
    loops.push_back({product_of(part, 0, axis_), source_row, target_row});
    loops.push_back({row_of(part), 1, 1});
    return copy_elements(loops, size_, source, target, call_.device(), call_.options());
  }

  std::byte* whole_;
  int size_;
  int64_t axis_;
  int64_t row_;
  const NodeCall& call_;
};

// Cuts its first input into the shapes of the others.
class Split final : public Operation {
 public:
  explicit Split(int64_t axis) : axis_(axis) {}

  std::string_view kind() const override { return "concat_grad"; }
  std::string settings() const override { return "axis=" + std::to_string(axis_); }
  bool reads_only_shape(int input) const override { return input > 0; }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    auto whole = joined(std::span(inputs).subspan(1), axis_);
    if (!whole.ok()) return std::move(whole).status();
    POOLKIT_RETURN_IF_ERROR(refine("dy", *whole, inputs[0]));
    return Types(inputs.begin() + 1, inputs.end());
  }

  Result<Kernel> plan(const Types& /*inputs*/, const Types& /*outputs*/,
                      Device /*device*/) const override {
    return Kernel{"copy", [this](NodeCall& call) -> Status {
                    PartCopier copier(call.inputs()[0], axis_, call);
                    for (int i = 0; i < std::ssize(call.output_types()); ++i) {
                      const auto part = call.output(i);
                      POOLKIT_RETURN_IF_ERROR(part.ok() ? copier.split(*part) : part.status());
                    }
                    return {};
                  }};
  }

  Status gradient(Backward& backward) const override {
    std::vector<Input> seeds;
    for (int i = 1; i < backward.node().operand_count(); ++i) seeds.push_back(backward.seed(i - 1));
    return backward.give(0, backward.add(make_concat(axis_), seeds));
  }

 private:
  int64_t axis_;
};

class Concat final : public Operation {
 public:
  explicit Concat(int64_t axis) : axis_(axis) {}

  std::string_view kind() const override { return "concat"; }
  std::string settings() const override { return "axis=" + std::to_string(axis_); }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    auto whole = joined(inputs, axis_);
    if (!whole.ok()) return std::move(whole).status();
    return Types{*whole};
  }

  Result<Kernel> plan(const Types& /*inputs*/, const Types& /*outputs*/,
                      Device /*device*/) const override {
    return Kernel{"copy", [this](NodeCall& call) -> Status {
                    const auto whole = call.output();
                    if (!whole.ok()) return whole.status();
                    PartCopier copier(*whole, axis_, call);
                    for (const ConstTensorView& part : call.inputs()) {
                      POOLKIT_RETURN_IF_ERROR(copier.join(part));
                    }
                    return {};
                  }};
  }

  Status gradient(Backward& backward) const override {
    const int count = backward.node().operand_count();
    std::vector<Input> inputs{backward.seed()};
    for (int i = 0; i < count; ++i) inputs.emplace_back(backward.input(i));
    const auto parts = backward.add_all(std::make_shared<const Split>(axis_), inputs);
    if (!parts.ok()) return parts.status();
    for (int i = 0; i < count; ++i) POOLKIT_RETURN_IF_ERROR(backward.give(i, (*parts)[i]));
    return {};
  }

 private:
  int64_t axis_;
};

}  // namespace

OperationPtr make_concat(int64_t axis) { return std::make_shared<const Concat>(axis); }

}  // namespace poolkit::graph
