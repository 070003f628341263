#include "codec/number_filter.h"

#include <array>

#include "base/fail.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;

// NumPy's other names for types. Zarr v3 stores a filter's type as the user spelled it.
constexpr std::array<std::pair<std::string_view, std::string_view>, 20> kSpellings = {{
    {"?", "b1"},    {"b", "i1"},      {"B", "u1"},      {"h", "i2"},     {"H", "u2"},
    {"i", "i4"},    {"I", "u4"},      {"q", "i8"},      {"Q", "u8"},     {"e", "f2"},
    {"f", "f4"},    {"d", "f8"},      {"int", "i8"},    {"uint", "u8"},  {"float", "f8"},
    {"half", "f2"}, {"single", "f4"}, {"double", "f8"}, {"short", "i2"}, {"complex", "c16"},
}};

ItemType read_type(const Json& configuration, const char* key, const ItemType& fallback) {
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

std::string numpy_type_string(const ItemType& items) {
  char order = items.swapped ? '>' : '<';
  if (items.type.size == 1) order = '|';
  return order + items.type.code();
}

bool is_time(const DataType& type) {
  return type.kind == Kind::datetime || type.kind == Kind::timedelta;
}

NumberType item_number_type(const ItemType& items) {
  const DataType& type = items.type;
  if (type.kind == Kind::complex) return {Kind::floating, type.size / 2, items.swapped};
  return {is_time(type) ? Kind::signed_integer : type.kind, type.size, items.swapped};
}

bool is_number(const NumberType& type) {
  return type.floating() || type.kind == Kind::boolean || type.kind == Kind::signed_integer ||
         type.kind == Kind::unsigned_integer;
}

}  // namespace

NumberFilter::Types NumberFilter::read_types(const Json& configuration, const ItemType& input,
                                             const char* decoded_key, const char* encoded_key) {
  const ItemType decoded = read_type(configuration, decoded_key, input);
  return {decoded, read_type(configuration, encoded_key, decoded)};
}

NumberFilter::NumberFilter(std::string name, Types types, bool independent)
    : ItemCodec(types.decoded.type.size, types.encoded.type.size, independent),
      name_(std::move(name)),
      types_(std::move(types)),
      numbers_per_item_(types_.decoded.type.kind == Kind::complex ? 2 : 1),
      decoded_(item_number_type(types_.decoded)),
      encoded_(item_number_type(types_.encoded)) {
  const DataType& decoded = types_.decoded.type;
  const DataType& encoded = types_.encoded.type;
  // Two different units of time are refused, because NumPy would convert between them.
  if (!is_number(decoded_) || !is_number(encoded_) ||
      (decoded.kind == Kind::complex) != (encoded.kind == Kind::complex) ||
      (is_time(decoded) && is_time(encoded) && decoded != encoded)) {
    refuse_types();
  }
}

void NumberFilter::refuse_types() const {
  fail(ErrorKind::unsupported, "the filter {} from {:.80} to {:.80} is not supported", name_,
       types_.decoded.type.name(), types_.encoded.type.name());
}

std::string NumberFilter::types_as_json(const char* decoded_key, const char* encoded_key) const {
  return fmt::format(R"("{}": "{}", "{}": "{}")", decoded_key, numpy_type_string(types_.decoded),
                     encoded_key, numpy_type_string(types_.encoded));
}

}  // namespace headrace
