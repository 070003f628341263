#include "format/numpy_type.h"

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "format/zarr/zarr_json.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;

StoredType parse_numpy_code(const std::string& text) {
  const bool ordered = text.starts_with('<') || text.starts_with('>');
  const std::string code =
      text.substr(ordered || text.starts_with('|') || text.starts_with('=') ? 1 : 0);
  StoredType stored;
  // The other spellings that DataType takes are not NumPy's.
  if (!code.starts_with('[')) stored.type = DataType::parse(code == "?" ? "b1" : code);
  if (code.starts_with('[') || stored.type.variable()) {
    fail(ErrorKind::unsupported, "the data type '{:.80}' is not supported", text);
  }
  const std::size_t swap_size = stored.type.swap_size();
  if (swap_size > 1 && !ordered && stored.type.kind != Kind::low_precision) {
    fail(ErrorKind::damaged, "the dtype '{}' does not say which byte order it has", text);
  }
  stored.swapped = swap_size > 1 && text.starts_with('>');
  stored.layout.add(stored.type.size, stored.swapped ? swap_size : 1);
  return stored;
}

StoredType parse_description(const Json& description);

// Returns how many values the field has.
std::size_t parse_field_shape(const Json& given, DataType::Field& field) {
  field.shape =
      given.is_array() ? parse_extents(given, "dtype") : Shape{as_integer(given, "dtype")};
  if (field.shape.size() > kMaxRank) {
    fail(ErrorKind::unsupported, "a field has {} axes, and at most {} are supported",
         field.shape.size(), kMaxRank);
  }
  // record_of() throws for a size that is zero or too large.
  return DataType::record_of({{"field", field.type, field.shape}}).size / field.type.size;
}

StoredType parse_numpy_record(const Json& list) {
  StoredType stored;
  std::vector<DataType::Field> fields;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const Json& item = list[i];
    if (!item.is_array() || item.size() < 2 || item.size() > 3) {
      fail(ErrorKind::damaged,
           "a field of the dtype must be [name, type] or [name, type, shape], not {:.80}",
           dump_json(item));
    }
    // A name may have a title before it.
    const Json& name = item[0].is_array() && item[0].size() == 2 ? item[0][1] : item[0];
    StoredType inner = parse_description(item[1]);
    DataType::Field field = {as_string(name, "a field's name"), std::move(inner.type)};
    const std::size_t count = item.size() == 3 ? parse_field_shape(item[2], field) : 1;
    if (field.name.empty() && field.type.kind == Kind::opaque) {
      stored.layout.add_padding(field.size());
      continue;
    }
    if (field.name.empty()) field.name = fmt::format("f{}", i);
    stored.layout.add(inner.layout, count);
    fields.push_back(std::move(field));
  }
  stored.type = DataType::record_of(std::move(fields));
  return stored;
}

StoredType parse_description(const Json& description) {
  if (!description.is_array()) return parse_numpy_code(as_string(description, "dtype"));
  // h5py attaches notes to its string and enumeration types.
  const bool has_notes = description.size() == 2 && description[1].is_object();
  return has_notes ? parse_description(description[0]) : parse_numpy_record(description);
}

}  // namespace

StoredType parse_numpy_type(const Json& description) {
  StoredType stored = parse_description(description);
  stored.size = stored.layout.stored_size();
  if (stored.type.kind == Kind::record) stored.codec = stored.layout.codec();
  return stored;
}

Json numpy_type_to_json(const DataType& type, bool swapped) {
  if (type.variable()) return "|O";
  // As TensorStore spells them.
  if (type.kind == Kind::low_precision) return type.name();
  if (type.kind != Kind::record) {
    if (type.swap_size() == 1) return "|" + type.code();
    return (swapped ? ">" : "<") + type.code();
  }
  Json list = Json::array();
  for (const DataType::Field& field : type.fields) {
    list.push_back(Json::array({field.name, numpy_type_to_json(field.type, /*swapped=*/false)}));
    if (!field.shape.empty()) list.back().push_back(field.shape);
  }
  return list;
}

}  // namespace headrace
