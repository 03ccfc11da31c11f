// Sorting lists that may be long enough for a user to lose patience.
#pragma once

#include <algorithm>
#include <exception>
#include <span>

#include "cpu/base/stop.h"

namespace poolkit::cpu {

/// Returns false, with the items unspecified, if `stop_requested()` ends it.
template <class Item, class Less>
bool sort_unless_stopped(std::span<Item> items, const Less& less) {
  // Only an exception can leave the standard sort.
  struct Stopped : std::exception {};
  StopPoller poller;
  try {
    std::sort(items.begin(), items.end(), [&](const Item& a, const Item& b) {
      if (poller.stops_after(1)) throw Stopped();
      return less(a, b);
    });
  } catch (const Stopped&) {
    return false;
  }
  return true;
}

}  // namespace poolkit::cpu
