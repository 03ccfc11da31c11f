#include "c_api/boundary.h"

#include <algorithm>
#include <initializer_list>
#include <span>

namespace poolkit::c_api {
namespace {

// Truncates what does not fit. The target is all zeros, so its last character ends the string.
void write_text(std::span<char> target, std::initializer_list<std::string_view> pieces) {
  size_t length = 0;
  for (const std::string_view piece : pieces) {
    length += piece.copy(target.data() + length, target.size() - 1 - length);
  }
}

void start_report(poolkit_status status, std::string_view op, poolkit_error& error) {
  error = {};
  error.status = status;
  error.dimension = -1;
  write_text(error.op, {op});
}

}  // namespace

poolkit_status report(std::string_view function, const Status& status, poolkit_error* error) {
  const auto code = static_cast<poolkit_status>(status.code());
  if (status.ok() || error == nullptr) return code;
  const bool has_op = !status.op().empty();
  start_report(code, has_op ? status.op() : function, *error);
  write_text(error->argument, {status.argument()});
  error->dimension = status.dimension().value_or(-1);
  error->has_value = status.value().has_value() ? 1 : 0;
  error->value = status.value().value_or(0);
  try {
    write_text(error->message, {has_op ? "" : function, has_op ? "" : ": ", status.message()});
  } catch (const std::bad_alloc&) {
    write_text(error->message, {error->op, ": ", poolkit_status_name(code)});
  }
  return code;
}

poolkit_status report_exception(std::string_view function, std::string_view what,
                                poolkit_error* error) {
  if (error != nullptr) {
    start_report(POOLKIT_EXCEPTION, function, *error);
    write_text(error->message, {function, ": a C++ exception was thrown: ", what});
  }
  return POOLKIT_EXCEPTION;
}

}  // namespace poolkit::c_api
