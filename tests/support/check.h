// Holding a problem against the oracle: on every kernel that can do it, every SIMD target that the
// machine has, 1, 2 and 5 threads, and CUDA. A failure prints the problem string.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "poolkit/plan.h"
#include "support/test_tensor.h"

namespace poolkit::testing {

enum class Data {
  smooth,   ///< Distinct values of both signs.
  ties,     ///< A few small integers.
  hostile,  ///< Ties, with NaN, infinities, signed zeros and huge values.
  lowest,   ///< Mostly -inf, or an integer type's lowest.
  vast,     ///< Floats of which a few add up to more than the type holds, and some that are tiny.
};

enum class Placement {
  row_major,  ///< But off any vector alignment.
  permuted,   ///< Dense, all tensors in one other axis order.
  anyhow,     ///< Each in its own order, some with gaps and reversed axes.
};

struct Trial {
  Data data = Data::hostile;
  Placement placement = Placement::row_major;
  /// If positive, window tiles are cut to this extent, so that small problems have many.
  int64_t tile_extent = 0;
  /// Whether to leave the CPU out. The kernels that are returned are then CUDA's.
  bool only_cuda = false;
  bool only_cpu = false;
  /// Whether to run just the kernel that dispatch picks.
  bool only_chosen = false;
  /// Whether the indices that a gradient is also run from are compact, if its window allows.
  bool compact_indices = false;
};

Trial random_trial(Random& random);

std::string random_layout(Random& random);
DType random_floating_type(Random& random);
DType random_integer_type(Random& random, bool or_bool);

inline void halve_an_extent(Random& random, Shape& shape) {
  int64_t& extent = shape[draw(random, 0, std::ssize(shape) - 1)];
  extent = (extent + 1) / 2;
}

inline std::string name_of_tested_op(const ::testing::TestParamInfo<Op>& test) {
  return std::string(name_of(test.param));
}

/// The problem of a string that must parse.
Problem problem_of(std::string_view text);

/// That planning refuses a problem, with this message after the op's name.
void expect_refusal(const Problem& problem, const std::string& message,
                    StatusCode code = StatusCode::invalid_argument);

inline void expect_invalid(const std::string& op, const std::string& options,
                           const std::string& message) {
  expect_refusal(problem_of(op + " " + options), message);
}

double largest_finite(DType dtype);

Values random_values(Random& random, DType dtype, int64_t count, Data data);

/// Sums may be off by 1e-5 (f64: 1e-13) of their terms' magnitudes before their one rounding.
::testing::AssertionResult matches(DType dtype, const Values& actual, const Expected& expected);

void for_each_target(const std::function<void()>& body);

/// Gives a trial's tensors their arrangements. `rank` is that of each.
class Arranger {
 public:
  Arranger(Random& random, size_t rank, Placement placement);

  Arrangement next(int64_t alignment);

 private:
  void shuffle();

  Random& random_;
  Placement placement_;
  std::vector<int> order_;
};

using Verify = std::function<void(std::vector<TestTensor>& outputs)>;

/// Whether CUDA is tested: in a build with the emulator, unless POOLKIT_TEST_NO_CUDA is set.
bool tests_cuda();

/// Runs a problem into copies of `outputs`: on each kernel that can do it, each target, and 1, 2
/// and 5 threads, which must give the same bits. The tensors of the last two lie against guard
/// pages. Then the same on CUDA (on_cuda.h). Returns the CPU kernels that ran.
std::set<std::string_view> run_everywhere(const Problem& problem, const Trial& trial,
                                          std::vector<TestTensor>& inputs,
                                          const std::vector<TestTensor>& outputs,
                                          const Verify& verify);

/// For the window ops and the rearrangements. Returns the kernels that ran.
std::set<std::string_view> check_against_oracle(const Problem& problem, Random& random,
                                                const Trial& trial = {});

/// `rounds`, times the environment's POOLKIT_TEST_SCALE.
int scaled(int rounds);

/// Whether a case of a long sweep runs. All do, unless that scale is below 1.
bool is_sampled(Random& random);

}  // namespace poolkit::testing
