// The option structs. docs/semantics.md gives the exact meaning of each field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace poolkit {

class Executor;

/// One value for all spatial axes, one per spatial axis, or one per tensor axis.
using PerAxis = std::vector<int64_t>;

/// Cells of padding at the two ends of an axis.
struct Margins {
  int64_t before = 0;
  int64_t after = 0;

  bool operator==(const Margins&) const = default;
};

struct Padding {
  enum class Mode { valid, same, same_lower, given };

  Padding(Mode padding_mode = Mode::valid, std::vector<Margins> axis_margins = {})
      : mode(padding_mode), margins(std::move(axis_margins)) {}

  Mode mode;
  /// With `Mode::given`: one for all spatial axes, one per spatial axis, or one per tensor axis.
  std::vector<Margins> margins;

  static Padding valid() { return {}; }
  /// Output extent ceil(n / stride); an odd cell goes at the end.
  static Padding same() { return {Mode::same}; }
  /// As `same`, with the odd cell at the start.
  static Padding same_lower() { return {Mode::same_lower}; }
  /// That many cells at both ends of every spatial axis.
  static Padding uniform(int64_t cells) { return {Mode::given, {{cells, cells}}}; }
  static Padding per_axis(std::vector<Margins> margins) {
    return {Mode::given, std::move(margins)};
  }

  bool operator==(const Padding&) const = default;
};

/// Options of the pools and their gradients. Setting one that the op lacks is an error.
struct PoolOptions {
  /// One letter per axis, such as "NHWC", "NCDHW" or "HW". Required.
  std::string layout{};
  PerAxis window{};
  /// Empty means the window.
  PerAxis strides{};
  Padding padding{};
  PerAxis dilation{1};
  bool ceil_mode = false;

  /// `max_pool` only: the plan has a second output, the winners' indices.
  bool return_indices = false;

  /// Averages only: padding cells count in the divisor.
  bool count_include_pad = false;
  /// Averages only: divide every sum by this, which must not be 0.
  std::optional<int64_t> divisor{};

  bool operator==(const PoolOptions&) const = default;
};

/// Where a block's cells stand in the channel index.
enum class BlockMode {
  dcr,  ///< (offsets, channel), as in TensorFlow.
  crd,  ///< (channel, offsets), as in PyTorch's pixel_shuffle.
};

/// Options of `depth_to_space` and `space_to_depth`.
struct BlockOptions {
  /// As in `PoolOptions`, and it must have a C.
  std::string layout{};
  int64_t block = 0;
  BlockMode mode = BlockMode::dcr;

  bool operator==(const BlockOptions&) const = default;
};

/// How to run an op, as opposed to what it computes.
struct RunOptions {
  /// Null means `default_executor()`.
  Executor* executor = nullptr;
  /// Whether an index out of range is an error. If not, it is skipped.
  bool check = true;
};

}  // namespace poolkit
