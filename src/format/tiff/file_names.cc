#include "format/tiff/file_names.h"

#include <algorithm>

#include "base/strings.h"

namespace headrace::tiff {
namespace {

constexpr std::string_view kDigits = "0123456789";

// Takes the first `size` letters from `name`, or all of them.
std::string_view take(std::string_view& name, std::size_t size) {
  const std::string_view part = name.substr(0, size);
  name.remove_prefix(part.size());
  return part;
}

// A name is a row of tokens, each a text and then a number. Either may be empty.
struct Token {
  std::string_view text;
  std::string_view whole;
  std::string_view fraction = {};
  bool negative = false;
};

// Orders by the text, and then by the number's value. Numbers may have any length.
std::strong_ordering compare(const Token& a, const Token& b) {
  const auto magnitude = [](const Token& token) {
    const std::string_view whole =
        token.whole.substr(std::min(token.whole.find_first_not_of('0'), token.whole.size()));
    return std::tuple(whole.size(), whole,
                      token.fraction.substr(0, token.fraction.find_last_not_of('0') + 1));
  };
  if (a.text != b.text) return a.text <=> b.text;
  if (a.negative != b.negative) return b.negative <=> a.negative;
  return a.negative ? magnitude(b) <=> magnitude(a) : magnitude(a) <=> magnitude(b);
}

// How the names of one folder write their numbers.
class Notation {
 public:
  explicit Notation(const std::vector<std::string>& names) {
    std::set<std::size_t> lengths;
    std::set<Place> places;
    bool leading_zero = false;
    bool trailing_zero = false;
    bool after_dot = false;
    for (std::string_view name : names) {
      for (std::size_t index = 0; !name.empty(); ++index) {
        const Token token = next(name, index);
        if (!token.whole.empty()) places.emplace(index, token.text);
        if (token.fraction.empty()) continue;
        lengths.insert(token.fraction.size());
        after_dot |= token.text.ends_with('.');
        leading_zero |= token.fraction.size() > 1 && token.fraction.starts_with('0');
        trailing_zero |= token.fraction.size() > 1 && token.fraction.ends_with('0');
      }
    }
    // Two counters look like a decimal number too, as in img.1.2, or in 1.9 beside 1.10.
    decimals_ = leading_zero || !(after_dot || (trailing_zero && lengths.size() > 1));
    // A hyphen is a sign if it follows a separator, or if another name has none in its place.
    for (const auto& [index, text] : places) {
      if (!text.ends_with('-')) continue;
      const std::string_view before = text.substr(0, text.size() - 1);
      if (before.ends_with('_') || before.ends_with('=') || places.contains({index, before}) ||
          places.contains({index, std::string(before) + '+'})) {
        signs_.emplace(index, text);
      }
    }
  }

  // Takes the token with this index from the front of `name`.
  Token next(std::string_view& name, std::size_t index) const {
    Token token = {take(name, name.find_first_of(kDigits)),
                   take(name, name.find_first_not_of(kDigits))};
    token.negative = !signs_.empty() && signs_.contains({index, std::string(token.text)});
    if (token.negative || (!signs_.empty() && token.text.ends_with('+'))) {
      token.text.remove_suffix(1);
    }
    // Three numbers in a row, as in 2024.1.15, are no decimal number.
    if (decimals_ && token.text != "." && starts_with_fraction(name)) {
      std::string_view rest = name.substr(1);
      const std::string_view fraction = take(rest, rest.find_first_not_of(kDigits));
      if (starts_with_fraction(rest)) return token;
      token.fraction = fraction;
      name = rest;
    }
    return token;
  }

  bool less(std::string_view first, std::string_view second) const {
    std::string_view a = first;
    std::string_view b = second;
    for (std::size_t index = 0; !a.empty() || !b.empty(); ++index) {
      const std::strong_ordering order = compare(next(a, index), next(b, index));
      if (std::is_neq(order)) return std::is_lt(order);
    }
    return first < second;
  }

 private:
  using Place = std::pair<std::size_t, std::string_view>;  // A token's index and text.

  static bool starts_with_fraction(std::string_view text) {
    return text.size() > 1 && text[0] == '.' && kDigits.find(text[1]) != kDigits.npos;
  }

  bool decimals_ = true;
  std::set<std::pair<std::size_t, std::string>> signs_;  // The places whose hyphen is a sign.
};

// The axis that a number indexes, by the word before it.
char axis_after(std::string_view text) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"T t tp time timepoint frame", "C c ch chan channel", "Z z slice plane",
       "R pos position xy tile fov site series scene"});
  std::string word = lowercase(text.substr(0, text.find_last_not_of("_-=. ") + 1));
  word.erase(0, word.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1);
  for (const std::string_view entry : kWords) {
    if (std::ranges::count(split(entry, ' '), word) > 0) return entry.front();
  }
  return 'F';
}

// A part of a name that may index an axis: a text or a number.
struct NamePart {
  Token value;
  std::string_view label = {};  // The word that tells its axis.
  friend bool operator==(const NamePart& a, const NamePart& b) {
    return std::is_eq(compare(a.value, b.value));
  }
};

std::vector<NamePart> parts_of(std::string_view name, const Notation& notation) {
  name = name.substr(0, name.rfind('.'));
  // Micro-Manager 1.4 names a plane by its frame, channel and slice: img_000000000_DAPI_000.
  if (const std::size_t last = name.rfind('_');
      name.starts_with("img_") && name.find_first_not_of(kDigits, 4) == 13 && name[13] == '_' &&
      last > 13 && last + 4 == name.size() && parse_integer(name.substr(last + 1))) {
    return {{{"", name.substr(4, 9)}, "t"},
            {{name.substr(14, last - 14), ""}, "c"},
            {{"", name.substr(last + 1)}, "z"}};
  }
  std::vector<NamePart> parts;
  for (std::size_t index = 0; !name.empty(); ++index) {
    Token number = notation.next(name, index);
    const std::string_view text = std::exchange(number.text, {});
    parts.push_back({{text, ""}});
    parts.push_back({number, text});
  }
  return parts;
}

}  // namespace

void sort_file_names(std::vector<std::string>& names) {
  const Notation notation(names);
  std::ranges::sort(names, [&](const auto& a, const auto& b) { return notation.less(a, b); });
}

std::optional<NamedAxes> axes_in_names(const std::vector<std::string>& names) {
  const Notation notation(names);
  const auto parts_at = [&](std::int64_t file) { return parts_of(names[file], notation); };
  const auto count = std::ssize(names);
  // Sorted names count like an odometer. Each part that is ever the first to differ from the name
  // before is an axis, and the file at which that first happens is its stride.
  std::map<std::size_t, std::int64_t> strides;
  const std::vector<NamePart> first = parts_at(0);
  std::vector<NamePart> previous = first;
  for (std::int64_t file = 1; file < count; ++file) {
    std::vector<NamePart> parts = parts_at(file);
    strides.emplace(std::ranges::mismatch(parts, previous).in1 - parts.begin(), file);
    previous = std::move(parts);
  }
  NamedAxes named;
  std::int64_t outer = count;
  for (const auto& [part, stride] : strides) {
    char letter = part < first.size() ? axis_after(first[part].label) : 'F';
    if (named.axes.letters.find(letter) != std::string::npos) letter = 'F';
    if (outer % stride != 0) return std::nullopt;
    named.axes.add(letter, outer / stride);
    for (std::int64_t file = 0; file < count && (letter != 'F' || strides.size() > 1); ++file) {
      const std::vector<NamePart> own = parts_at(file);
      const std::vector<NamePart> model = parts_at(file % outer / stride * stride);
      if (part >= std::min(own.size(), model.size()) || own[part] != model[part]) {
        return std::nullopt;
      }
      if (letter == 'C' && file < outer && file % stride == 0 && !own[part].value.text.empty()) {
        named.channels.emplace_back(own[part].value.text);
      }
    }
    outer = stride;
  }
  return named;
}

}  // namespace headrace::tiff
