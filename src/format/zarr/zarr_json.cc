#include "format/zarr/zarr_json.h"

#include <nlohmann/json.hpp>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "base/utf8.h"

namespace headrace {
namespace {

// Bounds the work that hostile metadata can cause for each chunk.
constexpr std::size_t kMaxCodecs = 16;

}  // namespace

Shape parse_extents(const Json& value, std::string_view what) {
  if (!value.is_array()) {
    fail(ErrorKind::damaged, "\"{}\" must be a list of numbers, not {:.80}", what,
         dump_json(value));
  }
  Shape extents;
  // Python counts True as 1, and zarr-python passed it on.
  for (const Json& extent : value) extents.push_back(extent == true ? 1 : as_integer(extent, what));
  return extents;
}

Shape parse_chunk_extents(const Json& value, const Shape& shape, std::string_view what) {
  Shape extents = parse_extents(value, what);
  if (shape.empty() && extents == Shape{1}) extents.clear();
  for (std::size_t axis = 0; axis < std::min(extents.size(), shape.size()); ++axis) {
    if (extents[axis] == 0 && shape[axis] == 0) extents[axis] = 1;
  }
  return extents;
}

char parse_separator(const Json& value) {
  if (value != "." && value != "/") {
    fail(ErrorKind::damaged, R"(the separator must be "." or "/", not {:.80})", dump_json(value));
  }
  return value == "." ? '.' : '/';
}

std::optional<DimensionNames> parse_names(const Json& value, int rank) {
  if (!value.is_array() || value.size() != static_cast<std::size_t>(rank)) return std::nullopt;
  DimensionNames names;
  for (const Json& name : value) {
    if (!name.is_string() && !name.is_null()) return std::nullopt;
    if (name.is_string() && find_surrogate(name.get<std::string>()) != std::string::npos)
      return std::nullopt;
    names.push_back(name.is_null() ? std::nullopt : std::optional(name.get<std::string>()));
  }
  return names;
}

Json names_to_json(const DimensionNames& names) {
  Json list = Json::array();
  for (const auto& name : names) list.push_back(name ? Json(*name) : Json());
  return list;
}

std::string attributes_text(const Json* value) {
  if (value == nullptr || value->is_null()) return "{}";
  if (!value->is_object()) fail(ErrorKind::damaged, "the attributes are not a JSON object");
  return dump_json(*value, -1, NonFinite::bare);
}

void change_members(Json& object, const Json& set, const std::vector<std::string>& remove) {
  const std::unordered_set<std::string_view> removed(remove.begin(), remove.end());
  std::unordered_map<std::string_view, const Json*> pending;
  for (auto item = set.begin(); item != set.end(); ++item) pending[item.key()] = &*item;
  Json::object_t members;
  members.reserve(object.size() + set.size());
  for (auto item = object.begin(); item != object.end(); ++item) {
    if (removed.contains(item.key())) continue;
    const auto changed = pending.extract(item.key());
    members.emplace_back(item.key(), changed ? Json(*changed.mapped()) : std::move(*item));
  }
  for (auto item = set.begin(); item != set.end(); ++item) {
    if (pending.contains(item.key())) members.emplace_back(item.key(), *item);
  }
  object = std::move(members);
}

void check_codec_count(std::size_t count) {
  if (count <= kMaxCodecs) return;
  fail(ErrorKind::unsupported, "there are {} codecs in a row, and at most {} are supported", count,
       kMaxCodecs);
}

void check_serialiser(const DataType& type, const std::vector<CodecPointer>& codecs) {
  for (std::size_t i = type.variable() ? 1 : 0; i < codecs.size(); ++i) {
    if (codecs[i]->role() != Codec::Role::serialiser) continue;
    fail(ErrorKind::damaged, "the codec '{}' must come first, in an array of strings",
         codecs[i]->name());
  }
  if (type.variable() && (codecs.empty() || codecs[0]->role() != Codec::Role::serialiser)) {
    fail(ErrorKind::damaged,
         "values of variable length need vlen-utf8 or vlen-bytes as their first codec");
  }
}

}  // namespace headrace
