#include "support.h"

#include <cstring>
#include <stdexcept>
#include <string_view>

namespace poolkit::testing {
namespace {

size_t bytes_of(const poolkit_tensor& tensor) {
  size_t bytes = poolkit_dtype_size(tensor.dtype);
  for (int axis = 0; axis < tensor.rank; ++axis) bytes *= tensor.shape[axis];
  return bytes;
}

void write(const poolkit_tensor& tensor, const Bytes& bytes) {
  require(poolkit_copy_bytes(tensor.data, tensor.device, bytes.data(), kCpu, bytes.size(), nullptr,
                             &error));
}

Bytes values_for(const poolkit_tensor& tensor, std::string_view name, size_t seed) {
  Bytes bytes(bytes_of(tensor));
  const size_t size = poolkit_dtype_size(tensor.dtype);
  for (size_t i = 0; i < bytes.size() / size; ++i) {
    const size_t mixed = (i + seed) * (i + 7 * seed + 3) % 23;
    const auto store = [&](auto value) { std::memcpy(&bytes[i * size], &value, sizeof value); };
    if (name == "boxes") {
      store(static_cast<float>(i % 4 < 2 ? mixed % 4 : 5 + mixed % 3) / 8);
    } else if (tensor.dtype == POOLKIT_FLOAT32) {
      store(static_cast<float>(mixed) - 9);
    } else if (tensor.dtype == POOLKIT_BOOL) {
      store(mixed % 3 != 0);
    } else {
      store(static_cast<int64_t>(mixed % 2));
    }
  }
  return bytes;
}

}  // namespace

void require(poolkit_status status) {
  if (status != POOLKIT_OK) throw std::runtime_error(error.message);
}

void expect_error(poolkit_status status, const std::string& message, poolkit_status expected) {
  ASSERT_EQ(status, expected) << message;
  EXPECT_EQ(error.status, expected);
  EXPECT_EQ(error.message, message);
}

Owned<poolkit_plan> plan_of(const std::string& text) {
  poolkit_plan* plan = nullptr;
  require(poolkit_plan_parse(text.c_str(), &plan, &error));
  return Owned<poolkit_plan>(plan);
}

poolkit_plan_info info_of(const Owned<poolkit_plan>& plan) {
  poolkit_plan_info info = POOLKIT_PLAN_INFO_INIT;
  require(poolkit_plan_get_info(plan.get(), &info, &error));
  return info;
}

std::vector<std::string> problem_of_each_op(int batch) {
  const std::string count = std::to_string(batch);
  std::vector<std::string> problems;
  for (poolkit_op op = 0; poolkit_op_name(op) != nullptr; ++op) {
    const std::string name = poolkit_op_name(op);
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    const auto options = [&]() -> std::string {
      if (has("filter")) return "reducer=median footprint=3x3:010111010 axes=2,3 border=wrap";
      if (has("rolling")) return "reducer=mean window=3 missing=-9 min_count=1";
      if (has("block")) return "reducer=max block=1,2,4,4 result_dtype=int16";
      if (has("adaptive")) return "layout=NCHW output_size=4,3";
      if (has("global")) return "layout=NHWC";
      if (has("unpool")) return "layout=NCHW output_size=7";
      if (has("lp_pool")) return "layout=NCHW window=2 p=3";
      if (name == "max_pool") return "layout=NCHW window=3 strides=2 padding=1 return_indices=true";
      if (has("pool")) return "layout=NHWC window=3 strides=2 padding=same";
      if (has("space")) return "layout=NCHW block=2 mode=CRD";
      if (has("reduce")) return "reducer=sum window=1,2,2,1 padding=0,0:1,-1,0";
      if (has("scatter")) return "select=min window=1,1,2,3";
      if (has("crop")) return "layout=NHWC crop_size=3 other_shape=" + count + ",4";
      if (has("roi")) return "layout=NCHW output_size=2 aligned=true other_shape=" + count + ",4";
      if (has("logical")) return "dtype=bool other_shape=6";
      if (has("where")) return "dtype=bool";
      return has("gather") ? "axis=1 other_shape=5" : "other_shape=6";
    };
    problems.push_back(name);
    problems.back().append(" shape=").append(count).append(",4,6,6 ").append(options());
  }
  return problems;
}

std::vector<std::string> problem_of_each_cuda_op(int batch) {
  std::vector<std::string> problems = problem_of_each_op(batch);
  problems.erase(problems.begin() + POOLKIT_OP_WINDOW_FILTER,
                 problems.begin() + POOLKIT_OP_BLOCK_REDUCE + 1);
  return problems;
}

void Arrays::add(poolkit_tensor tensor) {
  poolkit_buffer* buffer = nullptr;
  require(poolkit_buffer_create(tensor.device, bytes_of(tensor), &buffer, &error));
  buffers.emplace_back(buffer);
  tensor.data = poolkit_buffer_data(buffer);
  tensors.push_back(tensor);
}

Bytes Arrays::read(int index, void* stream) const {
  const poolkit_tensor& tensor = tensors[index];
  Bytes bytes(bytes_of(tensor));
  require(poolkit_copy_bytes(bytes.data(), kCpu, tensor.data, tensor.device, bytes.size(), stream,
                             &error));
  return bytes;
}

Arrays inputs_for(const Owned<poolkit_plan>& plan, poolkit_device device) {
  Arrays inputs;
  for (int32_t i = 0; i < info_of(plan).input_count; ++i) {
    poolkit_tensor tensor = POOLKIT_TENSOR_INIT;
    const char* name = nullptr;
    require(poolkit_plan_get_input(plan.get(), i, &tensor, &name, &error));
    tensor.device = device;
    inputs.add(tensor);
    write(inputs.tensors.back(), values_for(tensor, name, i));
  }
  return inputs;
}

Arrays outputs_for(const Owned<poolkit_plan>& plan, const Arrays& inputs,
                   const poolkit_run_options* options) {
  const int32_t count = info_of(plan).output_count;
  std::vector<poolkit_tensor> described(count, poolkit_tensor POOLKIT_TENSOR_INIT);
  require(poolkit_plan_describe_outputs(plan.get(), inputs.tensors.data(), inputs.count(),
                                        described.data(), count, options, &error));
  Arrays outputs;
  for (const poolkit_tensor& tensor : described) {
    outputs.add(tensor);
    write(outputs.tensors.back(), Bytes(bytes_of(tensor), std::byte{0x7e}));
  }
  return outputs;
}

poolkit_status run(const Owned<poolkit_plan>& plan, const Arrays& inputs, const Arrays& outputs,
                   const poolkit_run_options* options) {
  return poolkit_plan_run(plan.get(), inputs.tensors.data(), inputs.count(), outputs.tensors.data(),
                          outputs.count(), options, &error);
}

}  // namespace poolkit::testing
