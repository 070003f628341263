#include "format/hdf5/fixed_text.h"

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"
#include "format/hdf5/global_heap.h"

namespace headrace::hdf5 {
namespace {

// Returns one string of this type as it is stored in `fixed`, without the padding.
std::string fixed_form(const DataType& type, const std::byte* value, const DataType& fixed) {
  std::string_view text =
      type.variable() ? load<std::string_view>(value) : as_text({value, type.size});
  text = text.substr(0, text.find('\0'));
  if (fixed.kind == DataType::Kind::fixed_bytes) return std::string(text);
  check_string(text, {DataType::Kind::string});
  const std::u32string codes = code_points(text);
  return std::string(as_text(std::as_bytes(std::span(codes))));
}

}  // namespace

std::size_t count_strings(const DataType& type) {
  std::size_t count = type.variable() ? 1 : 0;
  for (const DataType::Field& field : type.fields) {
    count += field.size() / field.type.size * count_strings(field.type);
  }
  return count;
}

DataType with_fixed_strings(const DataType& type) {
  if (type.kind == DataType::Kind::string) return {DataType::Kind::fixed_text, sizeof(char32_t)};
  if (type.kind == DataType::Kind::bytes) return {DataType::Kind::fixed_bytes, 1};
  if (type.kind != DataType::Kind::record) return type;
  std::vector<DataType::Field> fields = type.fields;
  for (DataType::Field& field : fields) field.type = with_fixed_strings(field.type);
  return DataType::record_of(std::move(fields));
}

void widen_to_fit(DataType& fixed, const DataType& type, Bytes values) {
  if (count_strings(type) == 0) return;
  for (const std::byte* value = values.data(); value != values.data() + values.size();) {
    if (type.variable()) {
      fixed.size = std::max(fixed.size, fixed_form(type, value, fixed).size());
      value += type.size;
    }
    for (std::size_t i = 0; i < type.fields.size(); value += type.fields[i++].size()) {
      widen_to_fit(fixed.fields[i].type, type.fields[i].type, {value, type.fields[i].size()});
    }
  }
  if (!type.variable()) fixed = DataType::record_of(std::move(fixed.fields));
}

void convert_strings(const DataType& type, Bytes values, const DataType& fixed, MutableBytes out) {
  if (type == fixed) {
    std::ranges::copy(values, out.begin());
    return;
  }
  for (std::size_t n = 0; n < values.size() / type.size; ++n) {
    Bytes from = values.subspan(n * type.size);
    MutableBytes to = out.subspan(n * fixed.size);
    if (type.fields.empty()) {
      const std::string text = fixed_form(type, from.data(), fixed);
      if (text.size() > fixed.size) fail(ErrorKind::changed, "has changed since it was opened");
      std::ranges::copy(as_bytes(text), to.begin());
    }
    for (std::size_t i = 0; i < type.fields.size(); ++i) {
      const DataType::Field& field = type.fields[i];
      convert_strings(field.type, from.first(field.size()), fixed.fields[i].type, to);
      from = from.subspan(field.size());
      to = to.subspan(fixed.fields[i].size());
    }
  }
}

}  // namespace headrace::hdf5
