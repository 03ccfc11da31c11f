// Keyword arguments to and from any op's option struct, by the library's table of fields.
#pragma once

#include <nanobind/nanobind.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "poolkit/problem.h"

namespace poolkit::python {

/// Refuses a keyword that the op's struct lacks, and the lack of one that it requires, unless that
/// is among those that values of a graph give.
Options options_from(Op op, const nanobind::dict& keywords,
                     std::span<const std::string> from_values = {});

/// The same, but required options that are missing keep their defaults.
Options partial_options_from(Op op, const nanobind::dict& keywords);

/// The keyword arguments that give these options. Modes are always among them.
nanobind::dict keywords_of(const Options& options);

/// The fields of the op's struct, but for those that serve only other ops.
std::vector<std::string_view> option_names(Op op);

/// Those of them that hold an integer for each axis, and that a value of a graph may give.
std::vector<std::string_view> per_axis_option_names(Op op);

}  // namespace poolkit::python
