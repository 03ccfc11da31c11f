// The library's side of `Interrupt`: sharing one with workers, and the error of a stopped call.
#pragma once

#include "poolkit/interrupt.h"
#include "poolkit/status.h"

namespace poolkit {

using detail::Interrupt;

/// What watches the call that this thread works for, or null.
Interrupt* current_interrupt();

/// Makes a worker stop when the call that it works for does.
class BorrowedInterrupt {
 public:
  explicit BorrowedInterrupt(Interrupt* interrupt);
  BorrowedInterrupt(const BorrowedInterrupt&) = delete;
  BorrowedInterrupt& operator=(const BorrowedInterrupt&) = delete;
  ~BorrowedInterrupt();

 private:
  Interrupt* own_;
};

/// Fails if the call has been stopped. It neither polls nor allocates.
Status check_interrupt();

}  // namespace poolkit
