#include "format/node.h"

#include <algorithm>
#include <array>
#include <exception>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "format/catalogue.h"
#include "format/document.h"
#include "format/metadata_watch.h"
#include "format/n5.h"
#include "format/separator.h"
#include "format/zarr2.h"
#include "format/zarr3.h"
#include "format/zarr3_codecs.h"
#include "format/zarr_json.h"

namespace headrace {
namespace {

// Runs `parse`, and blames what goes wrong on the document at `key`.
template <typename Parse>
auto parsing(const Store& store, std::string_view key, const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    const ErrorKind kind =
        error.kind() == ErrorKind::unsupported ? error.kind() : ErrorKind::damaged;
    fail(kind, "{}: {}", store.name(key), error.what());
  }
}

struct Found {
  NodeKind kind = NodeKind::none;
  const char* key = nullptr;
  Json document;
  std::shared_ptr<MetadataWatch> watch = {};
};

Found parse_n5_node(const Store& store, const std::string& text) {
  Json json = parsing(store, kN5Attributes, [&] { return parse_json(text); });
  const NodeKind kind = is_n5_array(json) ? NodeKind::array : NodeKind::group;
  return {kind, kN5Attributes, std::move(json)};
}

Found parse_zarr_node(const Store& store, const char* key, const std::string& text) {
  return parsing(store, key, [&] {
    Json json = parse_json(text);
    member(json, "zarr_format");
    const Json* type = find_member(json, "node_type");
    const bool group =
        std::string_view(key) == kZarr2Group || (type != nullptr && *type == "group");
    return Found{group ? NodeKind::group : NodeKind::array, key, std::move(json)};
  });
}

Found find(Store& store, std::optional<Format> above, Call& call) {
  // Without permission to list, a bucket denies a missing key as it does a forbidden one.
  std::exception_ptr denied;
  std::array keys = {kZarr3Node, kZarr2Array, kZarr2Group, kN5Attributes};
  const bool in_n5 = above == Format::n5 || is_under_n5_name(store.name());
  if (above == Format::zarr2) {
    std::rotate(keys.begin(), keys.begin() + 1, keys.end() - 1);
  } else if (in_n5) {
    std::ranges::rotate(keys, keys.end() - 1);
  }
  for (const char* key : keys) {
    Document document;
    try {
      document = read_document(store, key, call);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::permission || !store.remote()) throw;
      if (!denied) denied = std::current_exception();
    }
    if (!document) continue;
    const bool n5 = std::string_view(key) == kN5Attributes;
    Found found =
        n5 ? parse_n5_node(store, document.text) : parse_zarr_node(store, key, document.text);
    if (found.kind == NodeKind::array && !store.read_only())
      found.watch = std::make_shared<MetadataWatch>(document, call);
    // Any folder may have a file of N5's name.
    if (!n5 || found.kind == NodeKind::array || in_n5 ||
        find_member(found.document, "n5") != nullptr)
      return found;
  }
  if (denied) std::rethrow_exception(denied);
  return {};
}

// Empty if there is none.
std::optional<std::string> read_zattrs(Store& store, Call& call) {
  try {
    Document document = read_document(store, kZarr2Attributes, call);
    if (document) return std::move(document.text);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::permission || !store.remote()) throw;
    call.warn(store.name(kZarr2Attributes) +
              ": is absent or forbidden, so there are no attributes");
  }
  return std::nullopt;
}

bool is_zarr2_node(const Found& found) {
  return std::string_view(found.key) == kZarr2Array || std::string_view(found.key) == kZarr2Group;
}

Metadata parse_array(const Store& store, const Found& found,
                     const std::optional<std::string>& zattrs) {
  const auto parse = std::string_view(found.key) == kN5Attributes ? parse_n5
                     : is_zarr2_node(found)                       ? parse_zarr2
                                                                  : parse_zarr3;
  Metadata metadata = parsing(store, found.key, [&] { return parse(found.document); });
  metadata.watch = found.watch;
  if (zattrs) {
    parsing(store, kZarr2Attributes,
            [&] { parse_zarr2_attributes(parse_json(*zattrs), metadata); });
  }
  return metadata;
}

Metadata read_array(Store& store, const Found& found, Call& call) {
  if (!is_zarr2_node(found)) return parse_array(store, found, std::nullopt);
  Metadata metadata = parse_array(store, found, read_zattrs(store, call));
  find_separator(store, metadata, call);
  return metadata;
}

std::string parse_group_zattrs(const Store& store, const std::optional<std::string>& zattrs) {
  return parsing(store, kZarr2Attributes, [&] {
    const Json attributes = zattrs ? parse_json(*zattrs) : Json();
    return attributes_text(&attributes);
  });
}

void check_zarr3_group(const Json& document) {
  if (as_integer(member(document, "zarr_format"), "zarr_format") != 3) {
    fail(ErrorKind::unsupported, "\"zarr_format\" is {}, not 3",
         dump_json(document["zarr_format"]));
  }
  for (const auto& [key, value] : document.items()) {
    const bool known = key == "zarr_format" || key == "node_type" || key == "attributes" ||
                       key == kZarr3Consolidated;
    if (known || value.empty() || is_optional(value)) continue;
    fail(ErrorKind::unsupported,
         R"(the field "{:.80}" is not supported, and does not say "must_understand": false)", key);
  }
}

std::string n5_group_attributes(Json document) {
  if (document.is_object()) document.erase("n5");
  return attributes_text(&document);
}

GroupMetadata parse_group(const Store& store, const Found& found,
                          const std::optional<std::string>& zattrs, const Call& call) {
  if (is_zarr2_node(found)) return {Format::zarr2, parse_group_zattrs(store, zattrs)};
  return parsing(store, found.key, [&]() -> GroupMetadata {
    const Json& document = found.document;
    if (std::string_view(found.key) == kN5Attributes)
      return {Format::n5, n5_group_attributes(document)};
    check_zarr3_group(document);
    return {.attributes = attributes_text(find_member(document, "attributes")),
            .consolidated = find_member(document, kZarr3Consolidated) != nullptr,
            .catalogue = store.remote() ? Catalogue::from_zarr3(document, store, call) : nullptr};
  });
}

Json array_document(const Metadata& metadata) {
  if (metadata.format == Format::n5) return n5_document(metadata);
  return metadata.format == Format::zarr2 ? zarr2_document(metadata) : zarr3_document(metadata);
}

std::string to_text(const Json& document, NonFinite style = NonFinite::quoted) {
  return dump_json(document, 2, style) + "\n";
}

Json change_attributes(Store& store, Format format, const std::string& set,
                       const std::vector<std::string>& remove, bool sync, Call& call) {
  const Json members = parse_json(set);
  if (!members.is_object()) fail(ErrorKind::invalid_argument, "attributes must be a JSON object");
  const auto change = [&](Json& document) {
    Json& attributes = format == Format::zarr3 ? document["attributes"] : document;
    attributes = parse_json(attributes_text(&attributes));
    change_members(attributes, members, remove);
  };
  const char* const key = format == Format::zarr2   ? kZarr2Attributes
                          : format == Format::zarr3 ? kZarr3Node
                                                    : kN5Attributes;
  return change_document(store, key, change, sync, call);
}

[[noreturn]] void refuse_n5_attribute(std::string_view name) {
  fail(ErrorKind::invalid_argument, "N5 keeps the attribute '{}' for itself", name);
}

// A group may have the others, as the levels of a pyramid do, so long as it looks like no array.
void check_n5_group(const Json& attributes) {
  if (attributes.contains("n5")) refuse_n5_attribute("n5");
  if (is_n5_array(attributes)) refuse_n5_attribute("dimensions");
}

}  // namespace

NodeKind find_node(Store& store, Call& call) { return find(store, std::nullopt, call).kind; }

NodeMark mark_of(Store& store, Call& call) {
  const Found found = find(store, std::nullopt, call);
  if (found.kind == NodeKind::none) return {};
  if (std::string_view(found.key) == kN5Attributes) return {found.kind, Format::n5};
  return {found.kind, is_zarr2_node(found) ? Format::zarr2 : Format::zarr3};
}

bool is_under_n5_name(std::string_view location) {
  return (lowercase(location) + '/').find(".n5/") != std::string::npos;
}

bool is_node_key(std::string_view key) {
  const std::string_view name = key.substr(key.rfind('/') + 1);
  return name == kZarr3Node || name == kZarr2Array || name == kZarr2Group ||
         name == kZarr2Consolidated || name == kN5Attributes;
}

Node read_node(std::shared_ptr<Store> store, std::optional<Format> above, Call& call) {
  const Found found = find(*store, above, call);
  Node node = {std::move(store)};
  if (found.kind == NodeKind::array) node.metadata = read_array(*node.store, found, call);
  if (found.kind == NodeKind::group) {
    const auto zattrs = is_zarr2_node(found) ? read_zattrs(*node.store, call) : std::nullopt;
    node.group = parse_group(*node.store, found, zattrs, call);
  }
  return node;
}

Node catalogued_node(std::shared_ptr<Store> store, const Catalogue& catalogue,
                     const std::string& path, const Call& call) {
  Node node = {std::move(store)};
  const Catalogue::Documents* documents = catalogue.find(path);
  if (documents == nullptr) return node;
  Found found = parse_zarr_node(*node.store, documents->key, documents->node);
  if (!node.store->read_only()) found.watch = std::make_shared<MetadataWatch>(true);
  const auto zattrs =
      documents->attributes.empty() ? std::nullopt : std::optional(documents->attributes);
  if (found.kind == NodeKind::array) node.metadata = parse_array(*node.store, found, zattrs);
  if (found.kind == NodeKind::group) node.group = parse_group(*node.store, found, zattrs, call);
  return node;
}

std::optional<Metadata> read_metadata(Store& store, Call& call) {
  const Found found = find(store, std::nullopt, call);
  if (found.kind == NodeKind::none) return std::nullopt;
  if (found.kind == NodeKind::group) {
    fail(ErrorKind::unsupported, "{}: is a group, not an array. Name one of the arrays in it.",
         store.name());
  }
  return read_array(store, found, call);
}

const char* array_key(Format format) {
  if (format == Format::n5) return kN5Attributes;
  return format == Format::zarr2 ? kZarr2Array : kZarr3Node;
}

std::optional<Metadata> parse_array_document(const Store& store, Format format,
                                             const std::string& text) {
  const Found found = format == Format::n5 ? parse_n5_node(store, text)
                                           : parse_zarr_node(store, array_key(format), text);
  if (found.kind != NodeKind::array) return std::nullopt;
  return parse_array(store, found, std::nullopt);
}

std::string read_zarr2_group_attributes(Store& store, Call& call) {
  return parse_group_zattrs(store, read_zattrs(store, call));
}

std::vector<NewDocument> metadata_documents(const Metadata& metadata) {
  std::vector<NewDocument> documents;
  if (metadata.format == Format::zarr2) {
    const Json attributes = zarr2_attributes(metadata);
    if (!attributes.empty())
      documents.push_back({kZarr2Attributes, to_text(attributes, NonFinite::bare)});
  }
  documents.push_back(
      {array_key(metadata.format), to_text(array_document(metadata), NonFinite::bare)});
  return documents;
}

bool write_metadata(Store& store, const Metadata& metadata, bool exclusive,
                    const DraftOptions& options, Call& call) {
  const Expect expect = exclusive ? Expect::same_as(nullptr) : Expect::anything();
  return std::ranges::all_of(metadata_documents(metadata), [&](const NewDocument& document) {
    return write_document(store, document.key, document.text, expect, options, call);
  });
}

bool write_group(Store& store, Format format, const std::string& attributes, bool exclusive,
                 const DraftOptions& options, Call& call) {
  const Expect expect = exclusive ? Expect::same_as(nullptr) : Expect::anything();
  const auto write = [&](const char* key, const Json& document) {
    return write_document(store, key, to_text(document), expect, options, call);
  };
  Json given = parse_json(attributes);
  if (format == Format::zarr3) {
    return write(kZarr3Node, {{"zarr_format", 3}, {"node_type", "group"}, {"attributes", given}});
  }
  if (format == Format::zarr2) {
    return (given.empty() || write(kZarr2Attributes, given)) &&
           write(kZarr2Group, {{"zarr_format", 2}});
  }
  // With the version, the group is also a container of its own.
  given["n5"] = kN5Version;
  return write(kN5Attributes, given);
}

std::string new_group_attributes(const std::string& given, Format format, const Call& call) {
  try {
    const Json attributes = parse_json(given);
    warn_of_non_finite(attributes, call);
    if (format == Format::n5) check_n5_group(attributes);
    const Json strict = parse_json(dump_json(attributes));
    return attributes_text(&strict);
  } catch (const Error& error) {
    fail(ErrorKind::invalid_argument, "attributes: {}", error.what());
  }
}

void write_n5_root(Store& root, bool sync, Call& call) {
  if (read_document(root, kN5Attributes, call)) return;
  // Whoever is first has done it for all.
  static_cast<void>(write_document(root, kN5Attributes, to_text({{"n5", kN5Version}}),
                                   Expect::same_as(nullptr), {.durable = sync}, call));
}

std::string metadata_text(const Metadata& metadata) {
  const Json attributes = metadata.format == Format::zarr2 ? zarr2_attributes(metadata) : Json();
  return dump_json(array_document(metadata)) + dump_json(attributes);
}

Metadata store_shape(Store& store, const Metadata& metadata, const Shape& shape, bool sync,
                     Call& call) {
  Metadata result;
  const auto change = [&](Json& document) {
    if (metadata.format == Format::n5) {
      document["dimensions"] = Shape(shape.rbegin(), shape.rend());
      result = parse_n5(document);
      return;
    }
    document["shape"] = shape;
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

Metadata store_attributes(Store& store, const Metadata& metadata, const std::string& set,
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
    result = parsing(store, kN5Attributes, [&] { return parse_n5(stored); });
    result.watch = std::make_shared<MetadataWatch>();
  } else if (metadata.format == Format::zarr2) {
    parse_zarr2_attributes(stored, result);
  } else {
    result.attributes = attributes_text(find_member(stored, "attributes"));
  }
  return result;
}

std::string store_attributes(Store& store, const GroupMetadata& group, const std::string& set,
                             const std::vector<std::string>& remove, bool sync, Call& call) {
  if (const Json members = parse_json(set); group.format == Format::n5 && members.is_object()) {
    Json after = parse_json(group.attributes);
    change_members(after, members, remove);
    check_n5_group(after);
    if (std::ranges::count(remove, "n5") > 0) refuse_n5_attribute("n5");
  }
  // If someone else is first, theirs is changed.
  if (!group.stated)
    static_cast<void>(write_group(store, group.format, "{}", true, {.durable = sync}, call));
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
    Json json = old ? parsing(store, key, [&] { return parse_json(old.text); }) : Json::object();
    if (!json.is_object()) fail(ErrorKind::damaged, "{}: is not a JSON object", store.name(key));
    // Someone else's bare NaN stays one, or its type would change under their feet.
    const NonFinite style = holds_non_finite(json) ? NonFinite::bare : new_style;
    parsing(store, key, [&] { change(json); });
    if (style == NonFinite::quoted) warn_of_non_finite(json, call);
    return to_text(json, style);
  };
  return parse_json(update_document(store, key, rewrite, {.durable = sync}, call));
}

void warn_of_non_finite(const Json& attributes, const Call& call) {
  if (!holds_non_finite(attributes)) return;
  call.warn("JSON has no NaN or Infinity, so those in the attributes are written as strings");
}

}  // namespace headrace
