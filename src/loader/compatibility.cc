#include "loader/compatibility.h"

#include <array>
#include <nlohmann/json.hpp>

#include "base/json.h"

namespace headrace::loading {
namespace {

// xarray chooses the units of times anew for each file, and archives do so for the packing.
constexpr std::array<const char*, 3> kEncodingKeys = {"scale_factor", "add_offset", "units"};

std::string list_dimensions(const DimensionNames& names) {
  std::string text;
  for (const auto& name : names) (text += text.empty() ? "" : ", ") += name.value_or("?");
  return text;
}

// Whether one array has, on another axis, the name that the other has on this one.
bool lies_elsewhere(const DimensionNames& a, std::size_t axis_a, const DimensionNames& b,
                    std::size_t axis_b) {
  if (axis_a >= a.size() || axis_b >= b.size() || a[axis_a] == b[axis_b]) return false;
  const auto within = [](const std::optional<std::string>& name, const DimensionNames& names) {
    return name && !name->empty() && std::ranges::count(names, name) > 0;
  };
  return within(a[axis_a], b) || within(b[axis_b], a);
}

void require_same_axis(const FieldArray& array, std::int64_t axis, const FieldArray& other,
                       std::int64_t other_axis, std::string_view rule) {
  if (axis < 0 || other_axis < 0) return;
  if (!lies_elsewhere(array.metadata.dims, axis, other.metadata.dims, other_axis)) return;
  fail(ErrorKind::invalid_argument, "{}: has the dimensions ({}), but {} has ({}). {}",
       array.store->name(), list_dimensions(array.metadata.dims), other.store->name(),
       list_dimensions(other.metadata.dims), rule);
}

std::string spell_attribute(const Json* value) { return value ? dump_json(*value) : "none"; }

}  // namespace

std::string encoding_of(const std::string& attributes) {
  const auto mentioned = [&](const char* key) { return attributes.find(key) != std::string::npos; };
  if (std::ranges::none_of(kEncodingKeys, mentioned)) return "{}";
  const Json all = parse_json(attributes);
  Json kept = Json::object();
  for (const char* key : kEncodingKeys) {
    const Json* const value = find_member(all, key);
    if (value != nullptr && value->is_primitive()) kept[key] = *value;
  }
  return dump_json(kept);
}

void require_same_axes(const std::vector<FieldLayout>& columns) {
  for (auto column = columns.begin(); column != columns.end(); ++column) {
    const FieldArray* named = nullptr;
    for (std::size_t store = 0; store < column->arrays().size(); ++store) {
      const FieldArray& array = column->arrays()[store];
      if (array.metadata.dims.empty()) continue;
      if (named == nullptr) named = &array;
      for (int axis = 0; axis < array.metadata.grid.rank(); ++axis) {
        require_same_axis(array, axis, *named, axis, "All stores need one order of axes.");
      }
      for (auto other = columns.begin(); other != column; ++other) {
        for (int i = 0; i < column->axes().rank(); ++i) {
          require_same_axis(array, column->axes()[i], other->arrays()[store], other->axes()[i],
                            "Fields need the same axes for samples and patches.");
        }
      }
    }
  }
}

void warn_of_encodings(const FieldLayout& column, const Call& call) {
  const FieldArray& first = column.arrays().front();
  const Json usual = parse_json(first.metadata.attributes);
  for (const FieldArray& array : column.arrays()) {
    if (array.metadata.attributes == first.metadata.attributes) continue;
    const Json own = parse_json(array.metadata.attributes);
    for (const char* key : kEncodingKeys) {
      const Json* const found = find_member(own, key);
      const Json* const wanted = find_member(usual, key);
      if (found && wanted ? *found == *wanted : found == wanted) continue;
      return call.warn(fmt::format(
          "{}: its {} is {:.80}, but that of {} is {:.80}. Batches hold the stored numbers, which "
          "therefore differ in meaning.",
          array.store->name(), key, spell_attribute(found), first.store->name(),
          spell_attribute(wanted)));
    }
  }
}

}  // namespace headrace::loading
