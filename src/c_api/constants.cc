// C's constants, which are C++'s numbers, and their names. Every name is a string literal, so it
// ends in a null.

#include <type_traits>

#include "c_api/boundary.h"
#include "ops/option_fields.h"
#include "poolkit/info.h"
#include "poolkit/plan.h"
#include "poolkit/poolkit.h"

namespace poolkit {
namespace {

template <class Enum>
constexpr bool is(int32_t constant, Enum value) {
  return constant == static_cast<int32_t>(value);
}

static_assert(POOLKIT_MAX_RANK == kMaxRank);
static_assert(POOLKIT_UNKNOWN_EXTENT == kUnknownExtent);

static_assert(is(POOLKIT_OK, StatusCode::ok));
static_assert(is(POOLKIT_INVALID_ARGUMENT, StatusCode::invalid_argument));
static_assert(is(POOLKIT_UNSUPPORTED, StatusCode::unsupported));
static_assert(is(POOLKIT_OUT_OF_MEMORY, StatusCode::out_of_memory));
static_assert(is(POOLKIT_DEVICE_ERROR, StatusCode::device_error));

static_assert(is(POOLKIT_DEVICE_CPU, Device::Kind::cpu));
static_assert(is(POOLKIT_DEVICE_CUDA, Device::Kind::cuda));

static_assert(is(POOLKIT_FLOAT16, DType::float16));
static_assert(is(POOLKIT_BFLOAT16, DType::bfloat16));
static_assert(is(POOLKIT_FLOAT32, DType::float32));
static_assert(is(POOLKIT_FLOAT64, DType::float64));
static_assert(is(POOLKIT_BOOL, DType::boolean));
static_assert(is(POOLKIT_INT8, DType::int8));
static_assert(is(POOLKIT_INT16, DType::int16));
static_assert(is(POOLKIT_INT32, DType::int32));
static_assert(is(POOLKIT_INT64, DType::int64));
static_assert(is(POOLKIT_UINT8, DType::uint8));
static_assert(is(POOLKIT_UINT16, DType::uint16));
static_assert(is(POOLKIT_UINT32, DType::uint32));
static_assert(is(POOLKIT_UINT64, DType::uint64));
static_assert(is(POOLKIT_COMPLEX64, DType::complex64));
static_assert(is(POOLKIT_COMPLEX128, DType::complex128));
static_assert(is(POOLKIT_BYTES1, DType::bytes1));
static_assert(is(POOLKIT_BYTES2, DType::bytes2));
static_assert(is(POOLKIT_BYTES4, DType::bytes4));
static_assert(is(POOLKIT_BYTES8, DType::bytes8));
static_assert(is(POOLKIT_BYTES16, DType::bytes16));

// tests/library/test_declarations.py holds each POOLKIT_OP_ constant to the `Op` of that name.

}  // namespace
}  // namespace poolkit

using namespace poolkit;

int32_t poolkit_abi_version() { return POOLKIT_ABI_VERSION; }

const char* poolkit_version() { return std::data(version()); }

const char* poolkit_status_name(poolkit_status status) {
  switch (status) {
    case POOLKIT_OK: return "ok";
    case POOLKIT_INVALID_ARGUMENT: return "invalid argument";
    case POOLKIT_UNSUPPORTED: return "unsupported";
    case POOLKIT_OUT_OF_MEMORY: return "out of memory";
    case POOLKIT_DEVICE_ERROR: return "device error";
    case POOLKIT_EXCEPTION: return "exception";
    default: return "unknown";
  }
}

int32_t poolkit_dtype_size(poolkit_dtype dtype) {
  const auto narrowed = static_cast<std::underlying_type_t<DType>>(dtype);
  return narrowed == dtype ? size_of(static_cast<DType>(narrowed)) : 0;
}

const char* poolkit_dtype_name(poolkit_dtype dtype) {
  return poolkit_dtype_size(dtype) != 0 ? std::data(name_of(static_cast<DType>(dtype))) : nullptr;
}

const char* poolkit_op_name(poolkit_op op) {
  return op >= 0 && op < std::ssize(all_ops()) ? std::data(name_of(static_cast<Op>(op))) : nullptr;
}

const char* poolkit_op_option_name(poolkit_op op, int32_t index) {
  const char* name = nullptr;
  const auto find = [&]<class Struct>(const Struct&) {
    int32_t place = 0;
    for_each_field<Struct>([&](const auto& field) {
      if (place++ == index) name = std::data(field.name);
    });
  };
  // Default options allocate.
  c_api::at_boundary(__func__, nullptr, [&] {
    std::visit(find, default_options(static_cast<Op>(op)));
    return Status();
  });
  return name;
}
