#include "choices.h"

#include <algorithm>

#include "ops/op_table.h"
#include "support/any_problem.h"

namespace poolkit::testing {
namespace {

// Fills any option struct, by the types of its fields.
class OptionChooser {
 public:
  OptionChooser(Choices& choices, size_t rank) : choices_(choices), rank_(rank), sliding_(rank) {}

  void fill(bool& flag) { flag = choices_.one_in(2); }
  void fill(int64_t& value) { value = choices_.integer(); }
  void fill(double& value) { value = choices_.real(); }
  void fill(PerAxis& list) { list = choices_.list(length()); }

  void fill(DType& dtype) { dtype = choices_.dtype(); }

  void fill(Number& number) {
    number = choices_.one_in(2) ? Number(choices_.integer()) : Number(choices_.real());
  }

  void fill(std::vector<Border>& borders) {
    borders.resize(length());
    for (Border& border : borders) fill(border);
  }

  void fill(Footprint& footprint) {
    footprint.shape.resize(choices_.one_in(16) ? length() : rank_);
    int64_t count = choices_.one_in(64) ? 0 : 1;
    for (int64_t& extent : footprint.shape)
      count *= extent = count < 32 ? 1 + choices_.below(4) : 1;
    footprint.taps.resize(count);
    for (uint8_t& tap : footprint.taps) tap = choices_.one_in(3) ? 0 : 1;
  }

  template <NamedEnum Enum>
  void fill(Enum& value) {
    value = static_cast<Enum>(choices_.one_in(64) ? -1 : choices_.below(names_in(value).size()));
  }

  template <class T>
  void fill(std::optional<T>& value) {
    if (!choices_.one_in(64)) fill(value.emplace());
  }

  void fill(std::string& layout) {
    constexpr auto kByRank = std::to_array<std::array<const char*, 4>>({
        {"", "W", "N", "?"},
        {"W", "L", "w", "C"},
        {"HW", "CW", "NW", "WC"},
        {"NHW", "CHW", "NWC", "DHW"},
        {"NCHW", "NHWC", "NHWC", "CDHW"},
        {"NCDHW", "NDHWC", "ncdhw", "NCHW_VECT_C"},
    });
    layout = kByRank[rank_ % kByRank.size()][choices_.below(4)];
    if (!layout.empty() && choices_.one_in(4)) {
      const int from = choices_.below(std::ssize(layout));
      std::swap(layout[from], layout[choices_.below(std::ssize(layout))]);
    }
    sliding_ = std::ranges::count_if(layout, [](char letter) {
      return std::string_view("NCnc").find(letter) == std::string_view::npos;
    });
  }

  void fill(Padding& padding) {
    using Mode = Padding::Mode;
    padding.mode = choices_.pick({Mode::valid, Mode::given, Mode::same, Mode::same_lower});
    if (padding.mode != Mode::given) return;
    padding.margins.resize(length());
    for (Margins& margins : padding.margins) margins = {elements(), elements()};
  }

 private:
  size_t length() {
    if (choices_.one_in(64)) return choices_.below(kMaxRank + 2);
    return choices_.pick({size_t{1}, sliding_, sliding_, rank_});
  }

  int64_t elements() {
    if (choices_.one_in(16)) return -choices_.below(8);
    return choices_.one_in(2) ? choices_.integer() : 0;
  }

  Choices& choices_;
  size_t rank_;
  size_t sliding_;
};

// Nearly any independent choice of a filter's options is refused.
template <class Struct>
void make_consistent(Choices& choices, Struct& options, size_t rank) {
  options.rank.reset();
  if (options.reducer == Statistic::rank) options.rank = choices.below(5) - 2;
  if (options.reducer != Statistic::var && options.reducer != Statistic::std) options.ddof = 0;
  if constexpr (requires { options.axis; }) options.axis = choices.below(4) - 2;
  if constexpr (requires { options.axes; }) {
    if (options.axes) options.axes = choices.one_in(4) ? std::optional(PerAxis{-1}) : std::nullopt;
  }
  if constexpr (requires { options.footprint; }) {
    options.window = options.footprint ? PerAxis() : choices.list(choices.one_in(2) ? rank : 1);
    options.origin = {choices.one_in(8) ? -1 : 0};
  }
}

}  // namespace

int Choices::below(int64_t count) {
  if (bytes_.empty()) return 0;
  const int byte = bytes_.front();
  bytes_ = bytes_.subspan(1);
  return static_cast<int>(byte % count);
}

int64_t Choices::integer() {
  const int byte = below(256);
  if (byte < 170) return byte % 4 + 1;
  if (byte < 220) return byte - 170;
  if (byte < 232) return below(256) + 1;
  if (byte < 240) return (int64_t{1} << below(63)) - below(2);
  if (byte < 248) return INT32_MAX - below(4);
  return kOddIntegers[below(kOddIntegers.size())];
}

PerAxis Choices::list(size_t length) {
  PerAxis values(length);
  for (int64_t& value : values) value = integer();
  return values;
}

double Choices::real() {
  if (one_in(4)) return kOddReals[below(kOddReals.size())];
  return pick({1.0, 2.0, 3.0, 0.5, 0.25, 1.5, -2.0, 100.0, 1e-4});
}

DType Choices::dtype() {
  if (!one_in(2)) return DType::float32;
  return static_cast<DType>(below(static_cast<int>(DType::bytes16) + 2));
}

Op Choices::op() { return all_ops()[below(std::ssize(all_ops()))]; }

Options Choices::options(Op op, size_t rank) {
  Options options = default_options(op);
  OptionChooser chooser(*this, rank);
  std::visit(
      [&]<class Struct>(Struct& fields) {
        for_each_field<Struct>([&](const auto& field) {
          const bool is_needed = field.required || (field.name == "p" && row_of(op).takes(field));
          if (is_needed || one_in(row_of(op).takes(field) ? 2 : 128))
            chooser.fill(fields.*field.member);
        });
      },
      options);
  if (auto* gather = std::get_if<GatherOptions>(&options); gather != nullptr && one_in(2))
    gather->axis = -1 - gather->axis / 2;
  std::visit(
      [&](auto& fields) {
        if constexpr (requires { fields.ddof; }) {
          if (!one_in(8)) make_consistent(*this, fields, rank);
        }
      },
      options);
  return options;
}

}  // namespace poolkit::testing
