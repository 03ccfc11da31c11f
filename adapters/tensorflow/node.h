// A node's attributes and one call's tensors, in poolkit's types. Errors throw a `Refusal`.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "poolkit/tensor.h"
#include "tensorflow/c_api.h"

namespace poolkit::tensorflow {

/// Owns a TF_Status.
class Outcome {
 public:
  Outcome() : status_(tf().NewStatus(), tf().DeleteStatus) {}

  TF_Status* get() const { return status_.get(); }
  /// Throws the error that TensorFlow left here, if any.
  void check() const;

 private:
  std::unique_ptr<TF_Status, void (*)(TF_Status*)> status_;
};

class Attributes {
 public:
  explicit Attributes(TF_OpKernelConstruction* construction) : construction_(construction) {}

  bool flag(const char* name) const;
  float real(const char* name) const;
  int32_t int32(const char* name) const;
  std::vector<int64_t> int32_list(const char* name) const;
  std::vector<int64_t> int64_list(const char* name) const;
  std::string string(const char* name) const;

 private:
  TF_OpKernelConstruction* construction_;
  Outcome outcome_;
};

/// Its views are dense and row-major, and are valid until the kernel returns.
class Call {
 public:
  explicit Call(TF_OpKernelContext* context) : context_(context) {}

  ConstTensorView input(int index) const;
  DType output_dtype(int index) const;
  /// TensorFlow aborts on a shape that is negative or overflows, so pass only one that a plan or
  /// `checked_shape` has accepted.
  TensorView allocate(int index, const Shape& shape) const;

 private:
  TF_OpKernelContext* context_;
  Outcome outcome_;
};

/// The shape must be that of an allocated tensor, so that the product cannot overflow.
int64_t element_count(const Shape& shape);

/// The elements of an int32 tensor of any rank.
std::vector<int64_t> values_in(const ConstTensorView& tensor);

/// Refuses extents that are negative or overflow, as TensorFlow does.
Shape checked_shape(Shape shape);

/// "Expected `name` shape to be ...", unless it is.
void require_shape(std::string_view name, const ConstTensorView& tensor, const Shape& expected);

/// "`name` must be `rank`-dimensional", unless it is.
void require_rank(std::string_view name, const ConstTensorView& tensor, size_t rank);

}  // namespace poolkit::tensorflow
