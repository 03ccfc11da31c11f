#include "call.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "convert/arguments.h"
#include "convert/arrays.h"
#include "errors.h"
#include "gil.h"
#include "module.h"
#include "ops.h"
#include "package.h"
#include "plan_cache.h"
#include "poolkit/executor.h"
#include "results.h"
#include "scratch.h"
#include "signals.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace poolkit::python {
namespace {

bool is_operand(nb::handle object) { return object.type().is(package().operand_type); }

bool is_plain_sequence(nb::handle object) {
  return (PyTuple_Check(object.ptr()) || PyList_Check(object.ptr())) && !is_operand(object);
}

// The extents that an input gives in place of a tensor, or else an invalid object.
nb::object extents_in(nb::handle input) {
  if (is_plain_sequence(input)) return nb::borrow(input);
  return is_operand(input) && nb::object(input[0]).is_none() ? nb::object(input[2]) : nb::object();
}

thread_local bool is_serial = false;

Executor* executor_in(nb::handle capsule) {
  if (capsule.is_none()) {
    // Never destroyed, since a daemon thread may still use it at exit.
    static auto* const serial = new ThreadPool(1);
    return is_serial ? serial : nullptr;
  }
  void* executor = PyCapsule_GetPointer(capsule.ptr(), kExecutorCapsuleName);
  if (executor == nullptr) throw nb::python_error();
  return static_cast<Executor*>(executor);
}

// One run of an op. It holds the tensors' buffers until it ends.
class Call {
 public:
  // The inputs are copied to a tuple, since another thread may change a list.
  explicit Call(nb::handle inputs) : arguments_(inputs), objects_(arguments_.size()) {
    for (size_t i = 0; i < objects_.size(); ++i)
      objects_[i] = PyTuple_GetItem(arguments_.ptr(), static_cast<Py_ssize_t>(i));
  }

  /// Reads the inputs and finds their plan. Fails if some input needs converting.
  bool prepare(nb::handle op, nb::handle options) {
    if (PyUnicode_Check(op.ptr())) {
      return prepare(row_of(read_op(op)),
                     options.is_none() ? nb::dict() : nb::cast<nb::dict>(options));
    }
    plan_ = nb::cast<const PlanHandle&>(op);
    const Problem& problem = plan_->problem();
    const auto may_be_shape = [&] {
      return row_of(problem.op).reads_only_shape_of_x(problem.options, objects_.size());
    };
    return read_inputs(problem.op, "x", may_be_shape);
  }

  const PlanHandle& plan() const { return plan_; }
  std::span<const ConstTensorView> inputs() const { return inputs_; }

  /// Returns `NotImplemented` if `out` needs converting.
  nb::object run_into(nb::handle out, nb::handle check_flag, const RunOptions& options) {
    const size_t count = plan_.cached->output_count;
    if (count > 1 && (!is_plain_sequence(out) || nb::len(out) != count))
      return nb::not_implemented();
    const nb::tuple given = count > 1 ? nb::tuple(out) : nb::make_tuple(out);
    std::vector<TensorView> outputs;
    outputs.reserve(count);
    for (const nb::handle tensor : given) {
      std::optional<TensorView> view = buffers_.view(tensor, true);
      if (!view) return nb::not_implemented();
      outputs.push_back(*std::move(view));
    }
    run(outputs, check_flag, options);
    return count > 1 ? nb::object(given) : nb::borrow(out);
  }

  nb::object run_into_new(nb::handle allocate, nb::handle check_flag, const RunOptions& options) {
    const auto layout = layout_of_results(*plan_.cached, inputs_, options);
    std::vector<TensorView> outputs = layout->outputs;
    const auto make_result = [&](TensorView& output) {
      if (allocate.is_none()) {
        return allocate_numpy_result(plan_->problem().op, *layout, objects_, buffers_, output);
      }
      const nb::object made = parked_at_exit(
          [&] { return allocate(name_of(output.dtype), layout->shape, layout->strides); });
      std::optional<TensorView> view = buffers_.view(made[1], true);
      if (!view) throw nb::type_error("allocate must return a result and its tensor");
      output = *std::move(view);
      return nb::object(made[0]);
    };
    nb::object result = make_result(outputs[0]);
    if (outputs.size() > 1) result = nb::make_tuple(result, make_result(outputs[1]));
    run(outputs, check_flag, options);
    return result;
  }

 private:
  bool prepare(const OpRow& row, const nb::dict& keywords) {
    const ArgumentReader read(row.name);
    const size_t leading = row.has(kTakesInputShape) ? 1 : 0;
    if (objects_.size() < leading + row.inputs.required())
      read.raise_invalid("inputs", "are too few");
    const nb::object input_shape = leading > 0 ? extents_in(objects_[0]) : nb::object();
    if (leading > 0 && !input_shape.is_valid()) return false;
    if (leading > 0) objects_.erase(objects_.begin());

    const auto may_be_shape = [&] { return reads_only_shape_of_x(row, keywords, objects_.size()); };
    if (!read_inputs(row.op, "input_shape", may_be_shape)) return false;

    // An `x` whose values are not read may have any dtype, and leaves the problem's to `dy`.
    const bool follows_dy = row.inputs[0].role == InputRole::data_or_shape &&
                            inputs_[0].dtype != inputs_[1].dtype && (x_is_shape_ || may_be_shape());
    const std::optional<size_t> other = row.other_input();
    const Shape stated = leading > 0 ? read.shape("input_shape", input_shape) : Shape();
    const Shape none;
    plan_ = find_or_make_plan(row.op, leading > 0 ? stated : inputs_[0].shape,
                              inputs_[follows_dy ? 1 : 0].dtype, keywords,
                              other ? inputs_[*other].shape : none);
    return true;
  }

  // The first comes last, so that a call which needs converting raises no error for its shape.
  template <class Predicate>
  bool read_inputs(Op op, const char* shape_name, const Predicate& may_be_shape) {
    inputs_.resize(objects_.size());
    for (size_t i = objects_.size(); i-- > 0;) {
      if (std::optional<TensorView> view = buffers_.view(objects_[i], false)) {
        inputs_[i] = as_input(*std::move(view));
        continue;
      }
      const nb::object extents = i == 0 ? extents_in(objects_[0]) : nb::object();
      x_is_shape_ = extents.is_valid() && (is_operand(objects_[0]) || may_be_shape());
      if (!x_is_shape_) return false;
      inputs_[0].shape = ArgumentReader(name_of(op)).shape(shape_name, extents);
    }
    return true;
  }

  void run(std::span<const TensorView> outputs, nb::handle check_flag, RunOptions options) const {
    options.check = check_flag.is(Py_True) ||
                    ArgumentReader(name_of(plan_->problem().op)).flag("check", check_flag);
    check(interruptible([&] { return plan_->run(inputs_, outputs, options); }));
  }

  nb::tuple arguments_;
  // The arguments that are the plan's inputs.
  std::vector<PyObject*> objects_;
  Buffers buffers_;
  std::vector<ConstTensorView> inputs_;
  bool x_is_shape_ = false;
  PlanHandle plan_;
};

nb::object call(nb::handle op, nb::handle inputs, nb::handle options, nb::handle out,
                nb::handle check_flag, nb::handle allocate, uintptr_t stream, nb::handle executor,
                nb::handle scratch, bool indices_from_forward) {
  Call call(inputs);
  if (!call.prepare(op, options)) return nb::not_implemented();
  PythonScratch lent(scratch);
  const RunOptions how{.executor = executor_in(executor),
                       .stream = pointer_at(stream),
                       .scratch = scratch.is_none() ? nullptr : &lent,
                       .indices_from_forward = indices_from_forward};
  try {
    return out.is_none() ? call.run_into_new(allocate, check_flag, how)
                         : call.run_into(out, check_flag, how);
  } catch (const std::exception&) {
    lent.raise_any_error();
    throw;
  }
}

void prepare_or_raise(Call& call, nb::handle op, nb::handle options) {
  if (!call.prepare(op, options)) throw nb::type_error("an input is not a tensor");
}

void make_view(TensorView* view, uintptr_t address, nb::handle dtype, Shape shape, Strides strides,
               int device) {
  new (view) TensorView{pointer_at(address), ArgumentReader({}).dtype(dtype), std::move(shape),
                        std::move(strides), device < 0 ? Device::cpu() : Device::cuda(device)};
}

}  // namespace

void define_call(nb::module_& module) {
  nb::class_<TensorView>(module, "View", "Memory that the caller keeps alive. See binding/call.h.")
      .def("__init__", make_view, "address"_a, "dtype"_a, "shape"_a, "strides"_a, "device"_a = -1)
      .def(
          "at",
          [](TensorView view, uintptr_t address) {
            view.data = pointer_at(address);
            return view;
          },
          nb::arg(), "A copy at another address, which is made faster than a new view.");

  module.def(
      "call", call, "op"_a, "inputs"_a, "options"_a = nb::none(), "out"_a = nb::none(),
      "check"_a.none() = true, "allocate"_a = nb::none(), "stream"_a = 0, "executor"_a = nb::none(),
      "scratch"_a = nb::none(), "indices_from_forward"_a = false,
      nb::sig("def call(op: str | Plan, inputs: collections.abc.Sequence[object], "
              "options: dict[str, typing.Any] | None = None, out: object = None, "
              "check: object = True, "
              "allocate: collections.abc.Callable[..., tuple[object, object]] | None = None, "
              "stream: int = 0, executor: object = None, "
              "scratch: collections.abc.Callable[[int], tuple[object, int]] | None = None, "
              "indices_from_forward: bool = False) -> typing.Any"),
      "Runs an op. See binding/call.h.");
  module.def(
      "exchange_serial", [](bool serial) { return std::exchange(is_serial, serial); }, "serial"_a,
      "Sets whether this thread's calls run on it alone, and returns the old setting.");
  module.def(
      "plan_for",
      [](const nb::str& op, nb::handle inputs, const nb::dict& options) {
        Call call(inputs);
        prepare_or_raise(call, op, options);
        return call.plan();
      },
      "op"_a, "inputs"_a, "options"_a, "The plan that `call` would run.");
  module.def(
      "check_inputs",
      [](nb::handle plan, nb::handle inputs) {
        Call call(inputs);
        prepare_or_raise(call, plan, nb::none());
        check(call.plan()->check_inputs(call.inputs()));
      },
      "plan"_a, "inputs"_a, "Raises what `call` would for these inputs, and runs nothing.");
}

}  // namespace poolkit::python
