// Changing stored metadata, while others may be changing it too.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "format/metadata_watch.h"
#include "format/n5/n5.h"
#include "format/node.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "format/zarr/zarr_json.h"

namespace headrace {
namespace {

Json change_attributes(Store& store, Format format, const std::string& set,
                       const std::vector<std::string>& remove, bool sync, Call& call) {
  const Json members = parse_json(set);
  if (!members.is_object()) fail(ErrorKind::invalid_argument, "attributes must be a JSON object");
  const auto change = [&](Json& document) {
    Json& attributes = format == Format::zarr3 ? document["attributes"] : document;
    attributes = parse_json(attributes_text(&attributes));
    change_members(attributes, members, remove);
  };
  const char* key = kN5Attributes;
  if (format == Format::zarr2) key = kZarr2Attributes;
  if (format == Format::zarr3) key = kZarr3Node;
  return change_document(store, key, change, sync, call);
}

}  // namespace

Metadata update_stored_shape(Store& store, const Metadata& metadata, const Shape& shape, bool sync,
                             Call& call) {
  return update_stored_shape(store, metadata, [&](Shape& stored) { stored = shape; }, sync, call);
}

Metadata update_stored_shape(Store& store, const Metadata& metadata,
                             FunctionRef<void(Shape&)> change_shape, bool sync, Call& call) {
  Metadata result;
  const auto change = [&](Json& document) {
    const bool is_n5 = metadata.format == Format::n5;
    const char* const key = is_n5 ? "dimensions" : "shape";
    Shape shape = parse_extents(member(document, key), key);
    if (is_n5) std::ranges::reverse(shape);
    change_shape(shape);
    if (is_n5) std::ranges::reverse(shape);
    document[key] = shape;
    if (is_n5) {
      result = parse_n5(document);
      return;
    }
    if (metadata.format == Format::zarr3) {
      result = parse_zarr3(document);
      return;
    }
    result = parse_zarr2(document);
    result.keys = metadata.keys;
    result.dims = metadata.dims;
    result.attributes = metadata.attributes;
  };
  change_document(store, array_key(metadata.format), change, sync, call);
  result.watch = std::make_shared<MetadataWatch>();
  return result;
}

Metadata update_stored_attributes(Store& store, const Metadata& metadata, const std::string& set,
                                  const std::vector<std::string>& remove, bool sync, Call& call) {
  if (metadata.format == Format::n5) {
    const auto require_free = [](const std::string& name) {
      if (is_n5_key(name)) refuse_n5_attribute(name);
    };
    const Json members = parse_json(set);
    for (const auto& [name, value] : members.items()) require_free(name);
    std::ranges::for_each(remove, require_free);
  }
  const Json stored = change_attributes(store, metadata.format, set, remove, sync, call);
  Metadata result = metadata;
  if (metadata.format == Format::n5) {
    result = with_document_context(store, kN5Attributes, [&] { return parse_n5(stored); });
    result.watch = std::make_shared<MetadataWatch>();
  } else if (metadata.format == Format::zarr2) {
    parse_zarr2_attributes(stored, result);
  } else {
    result.attributes = attributes_text(find_member(stored, "attributes"));
  }
  return result;
}

std::string update_stored_attributes(Store& store, const GroupMetadata& group,
                                     const std::string& set, const std::vector<std::string>& remove,
                                     bool sync, Call& call) {
  if (const Json members = parse_json(set); group.format == Format::n5 && members.is_object()) {
    Json after = parse_json(group.attributes);
    change_members(after, members, remove);
    check_n5_group(after);
    if (std::ranges::count(remove, "n5") > 0) refuse_n5_attribute("n5");
  }
  // If another writer creates the group first, its document is updated instead.
  if (!group.stated)
    static_cast<void>(
        write_group(store, group.format, "{}", /*exclusive=*/true, {.durable = sync}, call));
  const Json stored = change_attributes(store, group.format, set, remove, sync, call);
  if (group.format == Format::n5) return n5_group_attributes(stored);
  return attributes_text(group.format == Format::zarr2 ? &stored
                                                       : find_member(stored, "attributes"));
}

Json change_document(Store& store, const std::string& key, FunctionRef<void(Json&)> change,
                     bool sync, Call& call, NonFinite new_style) {
  const auto rewrite = [&](const Document& old) {
    if (!old && key != kZarr2Attributes) {
      fail(ErrorKind::not_found, "{}: has been removed", store.name());
    }
    Json json = old ? with_document_context(store, key, [&] { return parse_json(old.text); })
                    : Json::object();
    if (!json.is_object()) fail(ErrorKind::damaged, "{}: is not a JSON object", store.name(key));
    // Another writer's bare NaN stays bare. Quoting it would turn their number into a string.
    const NonFinite style = holds_non_finite(json) ? NonFinite::bare : new_style;
    with_document_context(store, key, [&] { change(json); });
    if (style == NonFinite::quoted) warn_of_non_finite(json, call);
    return document_text(json, style);
  };
  return parse_json(update_document(store, key, rewrite, {.durable = sync}, call));
}

}  // namespace headrace
