// Holding the ops that select or follow indices against plain loops, on random data. Each check
// takes a valid problem, and returns what `run_everywhere` does.
#pragma once

#include "support/check.h"

namespace poolkit::testing {

bool comparison_holds(Op op, DType dtype, const std::byte* a, const std::byte* b);

/// Few values, so that many pairs are equal: each type's edges, and their neighbours.
void write_edge(Random& random, DType dtype, std::byte* to);

std::set<std::string_view> check_comparison(const Problem& problem, Random& random,
                                            const Trial& trial = {});

/// One element in `rarity` is true.
std::set<std::string_view> check_where(const Shape& shape, int64_t rarity, Random& random,
                                       const Trial& trial = {});

/// Sometimes with indices out of range.
void check_gather(const Problem& problem, Random& random, const Trial& trial = {});

/// With `out_of_range`, some indices are out of range.
std::set<std::string_view> check_unpool(const Problem& problem, Random& random, const Trial& trial,
                                        bool out_of_range);

}  // namespace poolkit::testing
