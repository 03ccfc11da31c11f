// Runs a plan on tensors of other floating types than its own. TensorFlow's crops and their
// gradients are float32 whatever the image is, and poolkit's follow the image.
#pragma once

#include <optional>

#include "poolkit/plan.h"

namespace poolkit::tensorflow {

/// A tensor in a given dtype: itself if it has that dtype, or else a copy.
class Cast {
 public:
  Cast(const ConstTensorView& tensor, DType dtype);

  operator ConstTensorView() const { return copy_ ? ConstTensorView(*copy_) : original_; }

 private:
  ConstTensorView original_;
  std::optional<Tensor> copy_;
};

/// As `run`, with an output of any floating type.
void run_into(const Plan& plan, std::initializer_list<ConstTensorView> inputs,
              const TensorView& output);

}  // namespace poolkit::tensorflow
