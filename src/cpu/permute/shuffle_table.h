// Builds the table of byte shuffles that writes one dense run of the target.
#pragma once

#include <cstdint>

#include "cpu/base/nest.h"
#include "cpu/permute/simd/move.h"

namespace poolkit::cpu {

/// `run` walks elements that lie side by side in the target, from one piece to the table's
/// `kMaxBytes` in all. No lookup reads below the run's lowest source byte or above its highest.
/// Returns false if those span less than a block, or if the table has too little room.
bool fill_shuffle_table(const Nest& run, int64_t element_bytes, ShuffleTable& table);

}  // namespace poolkit::cpu
