// Parses layout strings, and checks shapes against them.

#include "core/geometry/layout.h"

#include <algorithm>
#include <string>

#include "core/errors.h"
#include "core/text.h"

namespace poolkit {

Result<Layout> Layout::parse(std::string_view letters) {
  if (letters.empty()) return invalid({"layout"}, "is required, for example NCHW or NHWC");
  const auto refuse = [&] {
    return invalid(
        {"layout"},
        "must have, in any order, an optional N, an optional C, and W, HW or DHW, but is " +
            quoted_text(letters));
  };

  Layout layout{};
  std::string spatial;
  for (const char written : letters) {
    const char letter = upper_case(written) == 'L' ? 'W' : upper_case(written);
    if (letter == 'N' && !layout.batch) {
      layout.batch = layout.rank;
    } else if (letter == 'C' && !layout.channel) {
      layout.channel = layout.rank;
    } else if (spatial.size() < 3) {
      spatial += letter;
      layout.spatial.push_back(layout.rank);
    } else {
      return refuse();
    }
    ++layout.rank;
  }
  const std::string_view expected = std::string_view("DHW").substr(3 - spatial.size());
  if (spatial.empty() || !std::is_permutation(spatial.begin(), spatial.end(), expected.begin())) {
    return refuse();
  }
  return layout;
}

Status Layout::check_rank(const Shape& shape) const {
  if (std::ssize(shape) == rank) return {};
  return invalid({"layout"}, "names " + std::to_string(rank) + " axes but the input has rank " +
                                 std::to_string(shape.size()) + ", with shape " + list_text(shape));
}

Result<Shape> Layout::resized(Shape shape, std::string_view argument, const PerAxis& sizes) const {
  const std::string name(argument);
  if (sizes.empty()) return invalid({name}, "is required");
  if (sizes.size() != 1 && std::ssize(sizes) != spatial.size()) {
    return invalid({name}, "must have 1 value or one per spatial axis (" +
                               std::to_string(spatial.size()) + ") but has " +
                               std::to_string(sizes.size()));
  }
  for (int i = 0; i < spatial.size(); ++i) {
    const int64_t size = sizes[sizes.size() == 1 ? 0 : i];
    if (size < 0) return invalid({name, spatial[i], size}, "must not be negative");
    shape[spatial[i]] = size;
  }
  return shape;
}

}  // namespace poolkit
