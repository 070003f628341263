#include "codec/number_filter.h"

#include <array>

#include "base/fail.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;

// Zarr v3 keeps a type as the user spelled it for NumPy.
constexpr std::array<std::pair<std::string_view, std::string_view>, 20> kSpellings = {{
    {"?", "b1"},    {"b", "i1"},      {"B", "u1"},      {"h", "i2"},     {"H", "u2"},
    {"i", "i4"},    {"I", "u4"},      {"q", "i8"},      {"Q", "u8"},     {"e", "f2"},
    {"f", "f4"},    {"d", "f8"},      {"int", "i8"},    {"uint", "u8"},  {"float", "f8"},
    {"half", "f2"}, {"single", "f4"}, {"double", "f8"}, {"short", "i2"}, {"complex", "c16"},
}};

Items read_type(const Json& configuration, const char* key, const Items& fallback) {
  const Json* given = find_member(configuration, key);
  if (given == nullptr) return fallback;
  const std::string text = as_string(*given, key);
  std::string_view code = text;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (const auto& [spelling, usual] : kSpellings) {
    if (code == spelling) code = usual;
  }
  const DataType type = DataType::parse(code);
  return {type, text.starts_with('>') && type.size > 1};
}

std::string spell(const Items& items) {
  const char order = items.type.size == 1 ? '|' : items.swapped ? '>' : '<';
  return order + items.type.code();
}

bool is_time(const DataType& type) {
  return type.kind == Kind::datetime || type.kind == Kind::timedelta;
}

NumberType number_type(const Items& items) {
  const DataType& type = items.type;
  if (type.kind == Kind::complex) return {Kind::floating, type.size / 2, items.swapped};
  return {is_time(type) ? Kind::signed_integer : type.kind, type.size, items.swapped};
}

bool is_number(const NumberType& type) {
  return type.floating() || type.kind == Kind::boolean || type.kind == Kind::signed_integer ||
         type.kind == Kind::unsigned_integer;
}

}  // namespace

NumberFilter::Types NumberFilter::read_types(const Json& configuration, const Items& input,
                                             const char* plain_key, const char* coded_key) {
  const Items plain = read_type(configuration, plain_key, input);
  return {plain, read_type(configuration, coded_key, plain)};
}

NumberFilter::NumberFilter(std::string name, Types types, bool independent)
    : ItemCodec(types.plain.type.size, types.coded.type.size, independent),
      name_(std::move(name)),
      types_(std::move(types)),
      parts_(types_.plain.type.kind == Kind::complex ? 2 : 1),
      plain_(number_type(types_.plain)),
      coded_(number_type(types_.coded)) {
  const DataType& plain = types_.plain.type;
  const DataType& coded = types_.coded.type;
  // Between two units of time NumPy would convert.
  if (!is_number(plain_) || !is_number(coded_) ||
      (plain.kind == Kind::complex) != (coded.kind == Kind::complex) ||
      (is_time(plain) && is_time(coded) && plain != coded)) {
    refuse_types();
  }
}

void NumberFilter::refuse_types() const {
  fail(ErrorKind::unsupported, "the filter {} from {:.80} to {:.80} is not supported", name_,
       types_.plain.type.name(), types_.coded.type.name());
}

std::string NumberFilter::spell_types(const char* plain_key, const char* coded_key) const {
  return fmt::format(R"("{}": "{}", "{}": "{}")", plain_key, spell(types_.plain), coded_key,
                     spell(types_.coded));
}

}  // namespace headrace
