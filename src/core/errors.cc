// The text of error messages, and the parts of `Status` that are not inline.

#include "core/errors.h"

#include <array>
#include <charconv>

namespace poolkit {
namespace {

Status describe(StatusCode code, Culprit culprit, std::string_view message) {
  std::string text = culprit.argument;
  if (culprit.dimension) text += " for dimension " + std::to_string(*culprit.dimension);
  text += ' ';
  text += message;
  if (culprit.value) text += " but is " + std::to_string(*culprit.value);
  return {code, std::move(text), std::move(culprit)};
}

class BadResultAccess final : public std::bad_optional_access {
 public:
  explicit BadResultAccess(const std::string& message) : message_(message) {}

  const char* what() const noexcept override { return message_.what(); }

 private:
  // Unlike a string, it can be copied without throwing.
  std::runtime_error message_;
};

}  // namespace

struct Status::Origin {
  std::string node;
  std::exception_ptr exception;
};

std::string_view Status::node() const { return origin_ ? origin_->node : std::string_view(); }

std::exception_ptr Status::exception() const { return origin_ ? origin_->exception : nullptr; }

std::string Status::message() const {
  if (ok()) return "ok";
  std::string text;
  if (!node().empty()) text.append("node '").append(node()).append("': ");
  if (!op_.empty()) text.append(op_).append(": ");
  return text + detail_;
}

void Status::throw_bad_access() const { throw BadResultAccess(message()); }

Status Status::in_node(std::string_view node, std::exception_ptr exception) && {
  if (ok()) return {};
  if (!exception) exception = this->exception();
  origin_ = std::make_shared<const Origin>(Origin{std::string(node), std::move(exception)});
  return std::move(*this);
}

Status invalid(Culprit culprit, std::string_view message) {
  return describe(StatusCode::invalid_argument, std::move(culprit), message);
}

Status unsupported(Culprit culprit, std::string_view message) {
  return describe(StatusCode::unsupported, std::move(culprit), message);
}

// The message fits in a string's inline storage, so this does not allocate.
Status out_of_memory() { return {StatusCode::out_of_memory, "out of memory"}; }

std::string list_text(std::span<const int64_t> values) {
  std::string text = "[";
  for (const int64_t value : values) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(value);
  }
  return text + "]";
}

std::string number_text(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string quoted_text(std::string_view text) {
  constexpr size_t kMaxLength = 60;
  std::string result(1, '\'');
  for (const char letter : text.substr(0, kMaxLength)) {
    result += letter >= ' ' && letter <= '~' ? letter : '?';
  }
  return result + (text.size() > kMaxLength ? "...'" : "'");
}

}  // namespace poolkit
