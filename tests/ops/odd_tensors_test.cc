// Every op with each of its tensors in turn wrong in each way, through C++ and C.

#include <algorithm>
#include <cmath>
#include <iostream>

#include "core/types.h"
#include "support/any_problem.h"
#include "support/each_op.h"
#include "support/fence.h"
#include "support/through_c.h"

namespace poolkit::testing {
namespace {

using Views = std::vector<TensorView>;

class OddTensors : public ::testing::TestWithParam<std::string> {
 protected:
  OddTensors() : usual(call.inputs.begin(), call.inputs.end()) {
    usual.insert(usual.end(), outputs_.begin(), outputs_.end());
  }

  void TearDown() override {
    EXPECT_TRUE(call.repeats());
    std::cout << "calls: " << calls_ << "\n";
  }

  bool is_output(size_t i) const { return i >= call.inputs.size(); }

  std::string_view name(size_t i) const {
    if (is_output(i)) return call.plan.outputs()[i - call.inputs.size()].name;
    return i < call.plan.inputs().size() ? call.plan.inputs()[i].name : "indices";
  }

  // Of some inputs only the shape is read.
  bool is_read(size_t i) const {
    return i > 0 || (!GetParam().ends_with("indices") && op() != Op::roi_align_grad);
  }

  bool takes_compact_indices() const { return call.inputs.size() > call.plan.inputs().size(); }

  Op op() const { return call.plan.problem().op; }

  // The first `inputs` views are those. C's refusal may come from its own checks.
  void expect_refused(const Views& views, size_t inputs) {
    ++calls_;
    const std::vector<ConstTensorView> sources(views.begin(), views.begin() + inputs);
    const auto targets = std::span(views).subspan(inputs);
    const Status status = call.plan.run(sources, targets);
    expect_clear_error(status, name_of(op()));
    const Status through_c = run_through_c(call.plan.problem(), sources, targets);
    EXPECT_EQ(through_c.code(), status.code());
    if (through_c.argument().find('.') == std::string::npos) {
      EXPECT_EQ(through_c.detail(), status.message());
    }
    for (size_t i = 0; i < outputs_.size(); ++i)
      EXPECT_TRUE(outputs_[i].bytes() == call.blanks[i].bytes()) << status.message();
  }

  // Expects a refusal once `change(view)` is done to one tensor.
  template <class Change>
  void expect_refused_with(size_t i, const Change& change) {
    SCOPED_TRACE(name(i));
    Views views = usual;
    change(views[i]);
    expect_refused(views, call.inputs.size());
  }

  // Inputs with such an element are refused, or else run, without leaving their memory.
  void try_element(size_t i, DType dtype, int64_t position, double value, bool is_bad) {
    SCOPED_TRACE(std::string(name(i)) + " with " + std::to_string(value));
    std::vector<TestTensor> inputs = call.inputs;
    Values values = inputs[i].values();
    values[position] = value;
    inputs[i] = {dtype, usual[i].shape, values};
    for (const bool check : {true, false}) {
      ++calls_;
      std::vector<TestTensor> results = call.blanks;
      const Status status =
          run_fenced(call.plan, inputs, results, check ? Fence::Side::below : Fence::Side::above,
                     {.check = check});
      EXPECT_EQ(status.argument(), is_bad && check ? name(i) : "") << status.message();
      std::vector<TestTensor> others = call.blanks;
      const Status through_c = run_through_c(
          call.plan.problem(), std::vector<ConstTensorView>(inputs.begin(), inputs.end()),
          Views(others.begin(), others.end()), check);
      EXPECT_EQ(through_c.message(), status.message());
      EXPECT_TRUE(!status.ok() || others[0].bytes() == results[0].bytes());
    }
  }

  SampleCall call{GetParam()};

 private:
  std::vector<TestTensor> outputs_ = call.blanks;
  int calls_ = 0;

 protected:
  // The inputs and then the outputs.
  Views usual;
};

TEST_P(OddTensors, WrongShapesAreRefused) {
  for (size_t i = 0; i < usual.size(); ++i) {
    const Shape& shape = usual[i].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      std::vector<int64_t> extents{shape[axis] - 1, shape[axis] + 1};
      extents.insert(extents.end(), kOddIntegers.begin(), kOddIntegers.end());
      // Any number of rows describes a tensor, which `where` refuses only as it runs.
      if (op() == Op::where && is_output(i) && axis == 0) extents = {-1, INT64_MIN, INT64_MAX};
      for (const int64_t extent : extents) {
        if (extent != shape[axis])
          expect_refused_with(i, [&](TensorView& view) { view.shape[axis] = extent; });
      }
    }
    for (size_t rank = 0; rank <= kMaxRank + 1; ++rank) {
      if (rank == shape.size()) continue;
      expect_refused_with(i, [&](TensorView& view) {
        view.shape.resize(rank, 1);
        view.strides.clear();
      });
    }
  }
}

TEST_P(OddTensors, WrongDescriptionsAreRefused) {
  for (size_t i = 0; i < usual.size(); ++i) {
    if (!is_read(i)) continue;
    expect_refused_with(i, [](TensorView& view) { view.data = nullptr; });
    for (int number = -1; number <= static_cast<int>(DType::bytes16) + 1; ++number) {
      const auto dtype = static_cast<DType>(number);
      const bool is_index = dtype == DType::int32 || dtype == DType::int64 ||
                            (dtype == DType::uint8 && takes_compact_indices());
      const bool may_serve = name(i) == "boxes"
                                 ? is_floating(dtype)
                                 : !is_output(i) && name(i).ends_with("indices") && is_index;
      if (dtype != usual[i].dtype && !may_serve)
        expect_refused_with(i, [&](TensorView& view) { view.dtype = dtype; });
    }
    for (const Device device : {Device{Device::Kind::cpu, 1}, Device::cuda(-1), Device::cuda(0),
                                Device::cuda(INT32_MAX), Device{static_cast<Device::Kind>(-1)}}) {
      expect_refused_with(i, [&](TensorView& view) { view.device = device; });
    }
    for (size_t axis = 0; axis < usual[i].shape.size(); ++axis) {
      // The stride of a unit axis means nothing.
      if (usual[i].shape[axis] == 1) continue;
      for (const int64_t stride : {INT64_MAX, INT64_MIN, -INT64_MAX})
        expect_refused_with(i, [&](TensorView& view) { view.strides[axis] = stride; });
      if (is_output(i)) expect_refused_with(i, [&](TensorView& view) { view.strides[axis] = 0; });
    }
  }
}

TEST_P(OddTensors, AnOutputThatSharesAByteIsRefused) {
  const auto last_of = [](const TensorView& view) {
    return (count_of(view.shape) - 1) * size_of(view.dtype);
  };
  for (size_t output = call.inputs.size(); output < usual.size(); ++output) {
    for (size_t other = 0; other < output; ++other) {
      if (!is_read(other)) continue;
      // At its start, at its end, and ending at its start.
      for (const int64_t offset : {int64_t{0}, last_of(usual[other]), -last_of(usual[output])}) {
        const uintptr_t address = reinterpret_cast<uintptr_t>(usual[other].data.get()) + offset;
        expect_refused_with(output, [&](TensorView& view) {
          view.data = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
        });
      }
    }
  }
}

TEST_P(OddTensors, WrongCountsAreRefused) {
  for (size_t inputs = 0; inputs <= 5; ++inputs) {
    for (size_t outputs = 0; outputs <= 3; ++outputs) {
      const bool has_inputs = inputs == call.inputs.size() || inputs == call.plan.inputs().size();
      if (has_inputs && outputs == call.blanks.size()) continue;
      Views views(usual.begin(), usual.begin() + call.inputs.size());
      views.resize(inputs, usual[0]);
      views.resize(inputs + outputs, usual.back());
      expect_refused(views, inputs);
    }
  }
}

TEST_P(OddTensors, OddIndicesAndBoxesAreReportedOrSkipped) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const int64_t last = count_of(usual[i].shape) - 1;
    if (name(i) == "boxes") {
      for (int64_t position = 0; position < 4; ++position) {
        for (const double value : kOddReals)
          try_element(i, DType::float64, position, value, !std::isfinite(value));
      }
    } else if (name(i).ends_with("indices")) {
      const int64_t lowest = name(i) == "box_indices" || op() == Op::gather ? 0 : -1;
      for (const int64_t value : kOddIntegers) {
        for (const DType dtype : {DType::int64, DType::int32}) {
          if (dtype == DType::int32 && value != static_cast<int32_t>(value)) continue;
          for (const int64_t position : {int64_t{0}, last})
            try_element(i, dtype, position, static_cast<double>(value),
                        value < lowest || value > 1);
        }
      }
      if (!takes_compact_indices()) continue;
      for (const double tap : {0, 8, 9, 127, 128, 254, 255}) {
        for (const int64_t position : {int64_t{0}, last})
          try_element(i, DType::uint8, position, tap, tap > 8 && tap != 255);
      }
    }
  }
}

std::vector<std::string> calls_of_each_op() {
  std::vector<std::string> calls = problems_of_each_op(2);
  calls.push_back(calls[0] + " return_indices=true");
  calls.push_back(calls[0] + " return_indices=true compact_indices=true");
  return calls;
}

INSTANTIATE_TEST_SUITE_P(Ops, OddTensors, ::testing::ValuesIn(calls_of_each_op()),
                         name_of_tested_call);

}  // namespace
}  // namespace poolkit::testing
