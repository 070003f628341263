// Finding and parsing the metadata of an array or a group.
#include "format/node.h"

#include <algorithm>
#include <array>
#include <exception>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "format/document.h"
#include "format/metadata_watch.h"
#include "format/n5/n5.h"
#include "format/zarr/consolidated_metadata.h"
#include "format/zarr/rectilinear.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "format/zarr/zarr3_codecs.h"
#include "format/zarr/zarr_json.h"

namespace headrace {
namespace {

// A node's metadata document, parsed as JSON but not yet interpreted.
struct NodeDocument {
  NodeKind kind = NodeKind::none;
  const char* key = nullptr;
  Json document;
  std::shared_ptr<MetadataWatch> watch = {};
};

NodeDocument parse_n5_node(const Store& store, const std::string& text) {
  Json json = with_document_context(store, kN5Attributes, [&] { return parse_json(text); });
  const NodeKind kind = is_n5_array(json) ? NodeKind::array : NodeKind::group;
  return {kind, kN5Attributes, std::move(json)};
}

NodeDocument parse_zarr_node(const Store& store, const char* key, const std::string& text) {
  return with_document_context(store, key, [&] {
    Json json = parse_json(text);
    member(json, "zarr_format");
    const Json* type = find_member(json, "node_type");
    const bool group =
        std::string_view(key) == kZarr2Group || (type != nullptr && *type == "group");
    return NodeDocument{group ? NodeKind::group : NodeKind::array, key, std::move(json)};
  });
}

// Tries the metadata key of each format, the likeliest first.
NodeDocument find_node_document(Store& store, std::optional<Format> above, Call& call) {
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
    NodeDocument found =
        n5 ? parse_n5_node(store, document.text) : parse_zarr_node(store, key, document.text);
    if (found.kind == NodeKind::array && !store.read_only())
      found.watch = std::make_shared<MetadataWatch>(document, call);
    // Any folder may have an unrelated attributes.json, so an N5 group needs more evidence.
    if (!n5 || found.kind == NodeKind::array || in_n5 ||
        find_member(found.document, "n5") != nullptr)
      return found;
  }
  if (denied) std::rethrow_exception(denied);
  return {};
}

// Returns the text of .zattrs, or nothing if there is none.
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

bool is_zarr2_node(const NodeDocument& found) {
  return std::string_view(found.key) == kZarr2Array || std::string_view(found.key) == kZarr2Group;
}

Metadata parse_array(const Store& store, const NodeDocument& found,
                     const std::optional<std::string>& zattrs) {
  Metadata metadata = with_document_context(store, found.key, [&] {
    if (std::string_view(found.key) == kN5Attributes) return parse_n5(found.document);
    return is_zarr2_node(found) ? parse_zarr2(found.document) : parse_zarr3(found.document);
  });
  metadata.watch = found.watch;
  if (zattrs) {
    with_document_context(store, kZarr2Attributes,
                          [&] { parse_zarr2_attributes(parse_json(*zattrs), metadata); });
  }
  return metadata;
}

Metadata read_array(Store& store, const NodeDocument& found, Call& call) {
  if (!is_zarr2_node(found)) return parse_array(store, found, std::nullopt);
  Metadata metadata = parse_array(store, found, read_zattrs(store, call));
  find_separator(store, metadata, call);
  return metadata;
}

// Returns whether the array has a rectilinear grid.
bool parse_rectilinear(const NodeDocument& found, Node& node) {
  if (std::string_view(found.key) != kZarr3Node) return false;
  node.rectilinear = with_document_context(*node.store, found.key,
                                           [&] { return RectilinearArray::parse(found.document); });
  return node.rectilinear != nullptr;
}

std::string parse_group_zattrs(const Store& store, const std::optional<std::string>& zattrs) {
  return with_document_context(store, kZarr2Attributes, [&] {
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

GroupMetadata parse_group(const Store& store, const NodeDocument& found,
                          const std::optional<std::string>& zattrs, const Call& call) {
  if (is_zarr2_node(found)) return {Format::zarr2, parse_group_zattrs(store, zattrs)};
  return with_document_context(store, found.key, [&]() -> GroupMetadata {
    const Json& document = found.document;
    if (std::string_view(found.key) == kN5Attributes)
      return {Format::n5, n5_group_attributes(document)};
    check_zarr3_group(document);
    return {.attributes = attributes_text(find_member(document, "attributes")),
            .consolidated = find_member(document, kZarr3Consolidated) != nullptr,
            .consolidated_metadata =
                store.remote() ? ConsolidatedMetadata::from_zarr3(document, store, call) : nullptr};
  });
}

}  // namespace

NodeKind find_node(Store& store, Call& call) {
  return find_node_document(store, std::nullopt, call).kind;
}

NodeIdentity identify_node(Store& store, Call& call) {
  const NodeDocument found = find_node_document(store, std::nullopt, call);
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
  const NodeDocument found = find_node_document(*store, above, call);
  Node node = {std::move(store)};
  if (found.kind == NodeKind::array && !parse_rectilinear(found, node))
    node.metadata = read_array(*node.store, found, call);
  if (found.kind == NodeKind::group) {
    const auto zattrs = is_zarr2_node(found) ? read_zattrs(*node.store, call) : std::nullopt;
    node.group = parse_group(*node.store, found, zattrs, call);
  }
  return node;
}

Node consolidated_node(std::shared_ptr<Store> store,
                       const ConsolidatedMetadata& consolidated_metadata, const std::string& path,
                       const Call& call) {
  Node node = {std::move(store)};
  const ConsolidatedMetadata::Documents* documents = consolidated_metadata.find(path);
  if (documents == nullptr) return node;
  NodeDocument found = parse_zarr_node(*node.store, documents->key, documents->node);
  if (!node.store->read_only())
    found.watch = std::make_shared<MetadataWatch>(/*from_consolidated_metadata=*/true);
  const auto zattrs =
      documents->attributes.empty() ? std::nullopt : std::optional(documents->attributes);
  if (found.kind == NodeKind::array && !parse_rectilinear(found, node))
    node.metadata = parse_array(*node.store, found, zattrs);
  if (found.kind == NodeKind::group) node.group = parse_group(*node.store, found, zattrs, call);
  return node;
}

std::optional<Metadata> read_metadata(Store& store, Call& call) {
  const NodeDocument found = find_node_document(store, std::nullopt, call);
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
  const NodeDocument found = format == Format::n5 ? parse_n5_node(store, text)
                                                  : parse_zarr_node(store, array_key(format), text);
  if (found.kind != NodeKind::array) return std::nullopt;
  return parse_array(store, found, std::nullopt);
}

std::string read_zarr2_group_attributes(Store& store, Call& call) {
  return parse_group_zattrs(store, read_zattrs(store, call));
}

}  // namespace headrace
