#include "ops/hints.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/errors.h"
#include "core/text.h"

namespace poolkit {
namespace {

// Other libraries' words, which are near in meaning though not in spelling.
constexpr auto kSynonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"kernel", "window"},
    {"ksize", "window"},
    {"pool_size", "window"},
    {"data_format", "layout"},
    {"average_pool", "avg_pool"},
    {"mean_pool", "avg_pool"},
    {"pixel_shuffle", "depth_to_space"},
    {"pixel_unshuffle", "space_to_depth"},
    {"average", "avg"},
    {"mean", "avg"},
    {"half", "float16"},
    {"float", "float32"},
    {"double", "float64"},
});

std::string letters_of(std::string_view word) {
  // No known word is nearly this long, and the time of a comparison grows with the length.
  constexpr size_t kMaxLetters = 64;
  std::string letters;
  for (const char letter : word.substr(0, kMaxLetters)) {
    if (letter != '_' && letter != '-') letters += upper_case(letter);
  }
  return letters;
}

// The fewest insertions, deletions, replacements and swaps of neighbours that make `a` into `b`.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector table(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& edits = table[i][j];
      edits = std::max(i, j);
      if (i == 0 || j == 0) continue;
      edits = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                        table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        edits = std::min(edits, table[i - 2][j - 2] + 1);
      }
    }
  }
  return table.back().back();
}

}  // namespace

std::string hint_for(std::string_view typed, std::span<const std::string_view> known) {
  const std::string letters = letters_of(typed);
  std::string_view nearest;
  size_t min_edits = SIZE_MAX;
  const auto consider = [&](std::string_view spelling, std::string_view meaning) {
    const std::string other = letters_of(spelling);
    const size_t edits = edit_distance(letters, other);
    const bool abbreviates = std::min(letters.size(), other.size()) >= 3 &&
                             (other.starts_with(letters) || letters.starts_with(other));
    if (edits < min_edits && (abbreviates || 3 * edits <= letters.size())) {
      nearest = meaning;
      min_edits = edits;
    }
  };
  for (const std::string_view word : known) consider(word, word);
  for (const auto& [synonym, meaning] : kSynonyms) {
    if (std::ranges::find(known, meaning) != known.end()) consider(synonym, meaning);
  }
  return nearest.empty() ? "" : "; did you mean " + quoted_text(nearest) + "?";
}

std::string not_one_of(std::string_view typed, std::span<const std::string_view> known) {
  std::string text = "must be one of ";
  for (const std::string_view word : known) text.append(word).append(", ");
  return text + "but is " + quoted_text(typed) + hint_for(typed, known);
}

}  // namespace poolkit
