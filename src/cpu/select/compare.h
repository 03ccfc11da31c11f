// The comparisons on the CPU.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "core/geometry/select_geometry.h"
#include "core/override.h"
#include "core/shape.h"
#include "cpu/base/nest.h"
#include "poolkit/executor.h"
#include "poolkit/status.h"

namespace poolkit::cpu {

/// `rows` compares long dense rows and scalars where they lie. `packed` first copies each tile of
/// any other tensor into one row.
inline constexpr std::array<std::string_view, 2> kCompareKernels{"rows", "packed"};

/// A comparison lowered onto strides, with its kernel and tile. It holds no data pointer.
class CompareProgram {
 public:
  /// The output must not be empty. Empty only if `override` names a kernel that does not apply.
  static std::optional<CompareProgram> create(const CompareGeometry& geometry, const StrideArray& a,
                                              const StrideArray& b, const StrideArray& output,
                                              const Override& override);

  std::string_view kernel_name() const { return kCompareKernels[packs_ ? 1 : 0]; }

  Status run(const std::byte* a, const std::byte* b, std::byte* output, Executor& executor) const;

 private:
  CompareProgram(const CompareGeometry& geometry, const Nest& nest, bool packs,
                 const Override& override);

  void compare_in_place(const Box& box, const std::byte* a, const std::byte* b,
                        std::byte* output) const;
  void compare_packed(const Box& box, const std::byte* a, const std::byte* b, std::byte* output,
                      std::byte* scratch) const;

  Comparison comparison_;
  DType dtype_;
  /// In bytes, with the streams of a `CompareCall`, and in the output's memory order.
  Nest nest_;
  bool packs_;
  Index tile_{};
  double cycles_ = 0;
};

}  // namespace poolkit::cpu
