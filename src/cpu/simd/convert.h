// The micro-kernels that copy, convert and fill strided memory. They keep the contract in nest.h.
#pragma once

#include "cpu/base/nest.h"
#include "cpu/base/view.h"
#include "poolkit/options.h"

namespace poolkit::cpu {

/// One side is a work type, and the other is a type that computes in it. They may also be any one
/// type of up to 8 bytes, or an integer type and int64, which wraps.
struct ConvertCall {
  TypedPointer source;
  TypedPointer target;
  const Nest& nest;
};

void convert(const ConvertCall& call);

/// Copies a box between two views whose origins are its first corner.
inline void convert(int rank, const Index& count, const StridedView& source,
                    const StridedView& target) {
  convert({source.origin, target.origin, copy_nest(rank, count, source.stride, target.stride)});
}

/// Stores the reducer's identity along the nest's target stream. Its source stream must be 0.
void fill_identity(Reducer reducer, const TypedPointer& target, const Nest& nest);

/// Fills a box of a view whose origin is its first corner.
inline void fill_identity(Reducer reducer, int rank, const Index& count,
                          const StridedView& target) {
  fill_identity(reducer, target.origin, copy_nest(rank, count, {}, target.stride));
}

}  // namespace poolkit::cpu
