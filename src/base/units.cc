#include "base/units.h"

#include <algorithm>
#include <array>

#include "base/strings.h"

namespace headrace {
namespace {

constexpr auto kLength = Unit::Quantity::length;
constexpr auto kTime = Unit::Quantity::time;

struct SpelledUnit {
  Unit unit;
  std::string_view others = {};  // Further spellings, separated by spaces.
};

// Unicode has two micro signs and two signs for the angstrom.
constexpr auto kSpelledUnits = std::to_array<SpelledUnit>({
    {{"picometer", "pm", kLength, 1e-12}, "picometre"},
    {{"angstrom", "angstrom", kLength, 1e-10}, "\xC3\x85 \xE2\x84\xAB A"},
    {{"nanometer", "nm", kLength, 1e-9}, "nanometre"},
    {{"micrometer", "um", kLength, 1e-6}, "micrometre micron \xC2\xB5m \xCE\xBCm"},
    {{"millimeter", "mm", kLength, 1e-3}, "millimetre"},
    {{"centimeter", "cm", kLength, 1e-2}, "centimetre"},
    {{"inch", "in", kLength, 0.0254}, "inches"},
    {{"foot", "ft", kLength, 0.3048}, "feet"},
    {{"meter", "m", kLength, 1}, "metre"},
    {{"kilometer", "km", kLength, 1e3}, "kilometre"},
    {{"picosecond", "ps", kTime, 1e-12}},
    {{"nanosecond", "ns", kTime, 1e-9}},
    {{"microsecond", "us", kTime, 1e-6}, "usec \xC2\xB5s \xCE\xBCs"},
    {{"millisecond", "ms", kTime, 1e-3}, "msec"},
    {{"second", "s", kTime, 1}, "sec"},
    {{"minute", "min", kTime, 60}},
    {{"hour", "h", kTime, 3600}, "hr"},
    {{"day", "d", kTime, 86400}},
});

const Unit* find_spelling(std::string_view text) {
  for (const auto& [unit, others] : kSpelledUnits) {
    if (text == unit.name || text == unit.symbol ||
        std::ranges::count(split(others, ' '), text) > 0)
      return &unit;
  }
  return nullptr;
}

}  // namespace

const Unit* find_unit(std::string_view text) {
  text = trim(text);
  // The case of a symbol matters, as in "Mm" and "mm", and a symbol has no plural.
  if (text.size() < 3) return text.empty() ? nullptr : find_spelling(text);
  const std::string word = lowercase(text);
  const Unit* const unit = find_spelling(word);
  if (unit != nullptr || word.size() == 3 || !word.ends_with('s')) return unit;
  return find_spelling(word.substr(0, word.size() - 1));
}

std::string unit_name(std::string_view text) {
  if (const Unit* unit = find_unit(text)) return std::string(unit->name);
  const std::string word = lowercase(text);
  return word.starts_with("pixel") || word.starts_with("voxel") ? "" : std::string(text);
}

std::optional<double> unit_ratio(std::string_view from, std::string_view to) {
  if (unit_name(from) == unit_name(to)) return 1;
  const Unit* const first = find_unit(from);
  const Unit* const second = find_unit(to);
  if (first == nullptr || second == nullptr || first->quantity != second->quantity) {
    return std::nullopt;
  }
  return first->size / second->size;
}

}  // namespace headrace
