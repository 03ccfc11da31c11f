#include "support/oracles/oracle.h"

#include <cctype>
#include <numeric>

namespace poolkit::testing {
namespace {

int64_t flatten(const Shape& at, const Shape& shape) {
  int64_t flat = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) flat = flat * shape[axis] + at[axis];
  return flat;
}

}  // namespace

std::vector<size_t> spatial_axes(const std::string& layout) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < layout.size(); ++axis) {
    const int letter = std::toupper(layout[axis]);
    if (letter != 'N' && letter != 'C') axes.push_back(axis);
  }
  return axes;
}

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

int64_t count_of(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

bool advance(Shape& at, const Shape& shape) {
  for (size_t axis = shape.size(); axis-- > 0; at[axis] = 0) {
    if (++at[axis] < shape[axis]) return true;
  }
  return false;
}

Rearrangement oracle_rearrange(const Problem& problem) {
  const auto& options = std::get<BlockOptions>(problem.options);
  const size_t channel = options.layout.find_first_of("Cc");
  const std::vector<size_t> spatial = spatial_axes(options.layout);
  const bool to_space = problem.op == Op::depth_to_space;
  Shape deep = problem.shape;
  Shape flat = problem.shape;
  int64_t elements = 1;
  for (const size_t axis : spatial) {
    elements *= options.block;
    if (to_space) flat[axis] *= options.block;
    if (!to_space) deep[axis] /= options.block;
  }
  if (to_space) flat[channel] /= elements;
  if (!to_space) deep[channel] *= elements;

  Rearrangement result{to_space ? flat : deep, std::vector<int64_t>(count_of(flat))};
  Shape at(flat.size());
  for (int64_t in_flat = 0; in_flat < count_of(flat); ++in_flat, advance(at, flat)) {
    Shape there = at;
    int64_t offset = 0;
    for (const size_t axis : spatial) {
      there[axis] = at[axis] / options.block;
      offset = offset * options.block + at[axis] % options.block;
    }
    there[channel] = options.mode == BlockMode::dcr ? offset * flat[channel] + at[channel]
                                                    : at[channel] * elements + offset;
    const int64_t in_deep = flatten(there, deep);
    result.sources[to_space ? in_flat : in_deep] = to_space ? in_deep : in_flat;
  }
  return result;
}

}  // namespace poolkit::testing
