#include "core/errors.h"
#include "ops/implementation.h"

namespace poolkit {

const Family kBoxFamily{[](const Problem&, const cpu::Override&) -> PlanResult {
                          return unsupported({"op"}, "is not built yet");
                        },
                        nullptr};

}  // namespace poolkit
