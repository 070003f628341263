#include "dataset/views/source_names.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>

#include "base/fail.h"
#include "base/natural_order.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace headrace {
namespace {

constexpr std::string_view kFieldLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

// A pattern is a text, and then any number of fields with the text that follows each. A * is a
// field without a name.
struct FieldPattern {
  explicit FieldPattern(std::string_view pattern) : texts(1) {
    while (!pattern.empty()) {
      const std::size_t end = pattern.find_first_not_of(kFieldLetters, 1);
      const bool is_field = pattern.starts_with('{') && end > 1 && end != pattern.npos &&
                            pattern[end] == '}' && (pattern[1] < '0' || pattern[1] > '9');
      if (is_field || pattern.starts_with('*')) {
        fields.emplace_back(is_field ? pattern.substr(1, end - 1) : "");
        texts.emplace_back();
      } else {
        texts.back() += pattern.front();
      }
      pattern.remove_prefix(is_field ? end + 1 : 1);
    }
  }

  // Returns the value of each field. Where a text occurs twice, it takes the first or else the
  // last.
  std::optional<std::vector<std::string_view>> match(std::string_view name, bool from_end) const {
    if (!name.starts_with(texts.front())) return std::nullopt;
    name.remove_prefix(texts.front().size());
    if (!name.ends_with(texts.back())) return std::nullopt;
    name.remove_suffix(texts.back().size());
    std::vector<std::string_view> values(fields.size());
    for (std::size_t step = 1; step < fields.size(); ++step) {
      const std::string& text = texts[from_end ? fields.size() - step : step];
      const std::size_t at = from_end ? name.rfind(text) : name.find(text);
      if (at == name.npos) return std::nullopt;
      const std::string_view before = name.substr(0, at);
      const std::string_view after = name.substr(at + text.size());
      values[from_end ? fields.size() - step : step - 1] = from_end ? after : before;
      name = from_end ? before : after;
    }
    (from_end ? values.front() : values.back()) = name;
    for (std::size_t at = 0; at < fields.size(); ++at) {
      const bool differs =
          values[at] != values[std::ranges::find(fields, fields[at]) - fields.begin()];
      if (!fields[at].empty() &&
          (values[at].empty() || differs || values[at].find('/') != name.npos))
        return std::nullopt;
    }
    return values;
  }

  // Prefers the reading in which more fields are numbers.
  std::optional<std::vector<std::string_view>> match(std::string_view name) const {
    const auto numbers_in = [](const auto& values) {
      return !values ? -1 : std::ranges::count_if(*values, [](auto text) {
        return parse_number(text).has_value();
      });
    };
    const auto first = match(name, /*from_end=*/false);
    const auto last = match(name, /*from_end=*/true);
    return numbers_in(last) > numbers_in(first) ? last : first;
  }

  std::string with_values(FunctionRef<std::string(const std::string& field)> value) const {
    std::string text = texts.front();
    for (std::size_t at = 0; at < fields.size(); ++at)
      text += (fields[at].empty() ? "*" : value(fields[at])) + texts[at + 1];
    return text;
  }

  std::vector<std::string> texts;
  std::vector<std::string> fields;
};

// Numbers come first, and "1" equals "01".
struct ValueOrder {
  bool operator()(std::string_view a, std::string_view b) const {
    const auto whole_a = parse_integer(a);
    const auto whole_b = parse_integer(b);
    const auto first = parse_number(a);
    const auto second = parse_number(b);
    if (first && second)
      return std::pair(*first, whole_a.value_or(std::llround(std::clamp(*first, -9e18, 9e18)))) <
             std::pair(*second, whole_b.value_or(std::llround(std::clamp(*second, -9e18, 9e18))));
    return first || second ? first.has_value() : natural_less(a, b);
  }
};

class FieldArranger {
 public:
  FieldArranger(std::string_view pattern, const std::vector<std::string>& names)
      : text_(pattern), pattern_(pattern), names_(names) {
    for (std::size_t at = 0; at < pattern_.fields.size(); ++at) {
      const std::string& name = pattern_.fields[at];
      if (name.empty() || std::ranges::count(grid_.axes, name, &GridAxis::name) > 0) continue;
      if (at > 0 && pattern_.texts[at].empty())
        refuse("nothing shows where the field {" + name + "} begins");
      grid_.axes.push_back({name});
      places_.push_back(at);
    }
    if (places_.empty()) refuse("has no field");
  }

  FieldGrid run() && {
    for (std::size_t index = 0; index < names_.size(); ++index) {
      const auto values = pattern_.match(names_[index]);
      if (!values) continue;
      Match& match = matches_.emplace_back(Match{index});
      for (const std::size_t place : places_) match.values.push_back((*values)[place]);
    }
    if (matches_.empty()) fail(ErrorKind::not_found, "{}: matches nothing", text_);
    for (std::size_t axis = 0; axis < places_.size(); ++axis) leave_out_words(axis);
    for (std::size_t axis = 0; axis < places_.size(); ++axis) number_values(axis);
    std::ranges::stable_sort(matches_, {}, &Match::position);
    require_full_grid();
    for (const Match& match : matches_) grid_.order.push_back(match.index);
    return std::move(grid_);
  }

 private:
  struct Match {
    std::size_t index;
    std::vector<std::string_view> values = {};  // For each axis, as is `position`.
    std::vector<std::size_t> position = {};
  };

  [[noreturn]] void refuse(const std::string& cause) const {
    fail(ErrorKind::invalid_argument, "{}: {}", text_, cause);
  }
  bool is_channel(std::size_t axis) const {
    return axis_type_of(grid_.axes[axis].name) == "channel";
  }

  // "t{t}.tif" also matches "thumbnail.tif". Channels have both numbers and words for names.
  void leave_out_words(std::size_t axis) {
    const auto is_word = [&](const Match& match) { return !parse_number(match.values[axis]); };
    const auto words = std::ranges::count_if(matches_, is_word);
    if (words == 0 || 2 * words >= std::ssize(matches_) || is_channel(axis)) return;
    grid_.warnings.push_back(fmt::format("{}: is left out{}, since its {{{}}} is no number",
                                         names_[std::ranges::find_if(matches_, is_word)->index],
                                         words > 1 ? fmt::format(" with {} more", words - 1) : "",
                                         grid_.axes[axis].name));
    std::erase_if(matches_, is_word);
  }

  void number_values(std::size_t axis) {
    std::map<std::string_view, std::size_t, ValueOrder> numbers;
    for (const Match& match : matches_) numbers.emplace(match.values[axis], 0);
    std::vector<std::string_view>& sorted = values_.emplace_back();
    for (auto& [value, number] : numbers) {
      number = sorted.size();
      sorted.push_back(value);
    }
    for (Match& match : matches_) match.position.push_back(numbers.at(match.values[axis]));
    GridAxis& own = grid_.axes[axis];
    own.extent = sorted.size();
    // Numbers that merely count the channels are no names.
    const bool counts = check_spacing(axis) == 1;
    if (is_channel(axis) && !counts) own.labels.assign(sorted.begin(), sorted.end());
  }

  // Returns the step of whole numbers that are evenly spaced, and otherwise zero. Uneven ones are a
  // gap if they fill most of their range. If not, they may be dates or wavelengths.
  std::uint64_t check_spacing(std::size_t axis) {
    const std::vector<std::string_view>& values = values_[axis];
    std::vector<std::uint64_t> numbers;
    for (const std::string_view value : values) {
      const auto number = parse_integer(value);
      if (!number) return 0;
      numbers.push_back(static_cast<std::uint64_t>(*number));
    }
    std::uint64_t step = 0;
    for (const std::uint64_t number : numbers) step = std::gcd(step, number - numbers.front());
    if (step == 0) return 1;
    const auto gap =
        std::ranges::adjacent_find(numbers, [&](auto a, auto b) { return b - a != step; });
    if (gap == numbers.end()) return step;
    const std::size_t before = gap - numbers.begin();
    const std::string jump = fmt::format("{{{}}} jumps from {} to {}", grid_.axes[axis].name,
                                         values[before], values[before + 1]);
    if ((numbers.back() - numbers.front()) / step < 2 * numbers.size())
      refuse(fmt::format(
          "{}, so a file is missing. To join the others, use * in place of the field.", jump));
    if (!is_channel(axis))
      grid_.warnings.push_back(fmt::format("{}: {}, so it is not evenly spaced", text_, jump));
    return 0;
  }

  void require_full_grid() const {
    std::vector<std::size_t> expected(places_.size());
    bool is_complete = false;
    for (std::size_t at = 0; at < matches_.size(); ++at) {
      if (at > 0 && matches_[at].position == matches_[at - 1].position) {
        refuse(fmt::format("{} and {} have the same fields", names_[matches_[at - 1].index],
                           names_[matches_[at].index]));
      }
      if (matches_[at].position != expected) break;
      std::size_t axis = expected.size();
      while (axis > 0 && ++expected[axis - 1] == grid_.axes[axis - 1].extent) expected[--axis] = 0;
      is_complete = axis == 0;
    }
    if (is_complete) return;
    const auto value = [&](const std::string& field) {
      const auto axis = std::ranges::find(grid_.axes, field, &GridAxis::name) - grid_.axes.begin();
      return std::string(values_[axis][expected[axis]]);
    };
    refuse(pattern_.with_values(value) + " is missing");
  }

  const std::string_view text_;
  const FieldPattern pattern_;
  const std::vector<std::string>& names_;
  std::vector<std::size_t> places_;  // For each axis, its first place among the fields.
  std::vector<Match> matches_;
  std::vector<std::vector<std::string_view>> values_;  // For each axis, in order.
  FieldGrid grid_;
};

}  // namespace

std::vector<std::string> parse_source_list(std::string_view text) {
  std::string converted;
  if (text.starts_with("\xFF\xFE")) {
    std::u16string units(text.size() / 2, 0);
    std::memcpy(units.data(), text.data(), 2 * units.size());
    text = converted = utf16_to_utf8(units).value_or(std::string(1, '\0'));
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.find('\0') != text.npos)
    fail(ErrorKind::invalid_argument, "is no text with one location on each line");
  std::vector<std::string> locations;
  for (std::string_view line : split(text, '\n')) {
    line = trim(line);
    if (line.size() > 1 && (line.front() == '"' || line.front() == '\'') &&
        line.back() == line.front())
      line = line.substr(1, line.size() - 2);
    if (!line.empty() && !line.starts_with('#')) locations.emplace_back(line);
  }
  return locations;
}

bool has_fields(std::string_view pattern) {
  return pattern.find('{') != pattern.npos &&
         !std::ranges::all_of(FieldPattern(pattern).fields, &std::string::empty);
}

std::string fields_as_wildcards(std::string_view pattern) {
  return FieldPattern(pattern).with_values([](const std::string& /*field*/) { return "*"; });
}

FieldGrid arrange_by_fields(std::string_view pattern, const std::vector<std::string>& names) {
  return FieldArranger(pattern, names).run();
}

}  // namespace headrace
