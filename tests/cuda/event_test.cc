// Events on the default stream. tests/python/cuda has them on others, and beside a capture.

#include <gtest/gtest.h>

#include "poolkit/stream.h"

namespace poolkit::testing {
namespace {

TEST(Event, HasPassedOnceItIsWaitedFor) {
  for (const Device device : {Device::cpu(), Device::cuda()}) {
    EXPECT_FALSE(is_capturing(device, nullptr).value());
    const Event event = Event::record(device).value();
    EXPECT_TRUE(event.wait().ok());
    EXPECT_TRUE(event.has_passed().value());
  }
}

TEST(Event, NeedsADevice) {
  EXPECT_EQ(Event::record(Device::cuda(-1)).status().code(), StatusCode::invalid_argument);
  EXPECT_EQ(Event::record(Device::cuda(1000)).status().code(), StatusCode::device_error);
}

}  // namespace
}  // namespace poolkit::testing
