// Writing the metadata of a new array or group.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "format/n5/n5.h"
#include "format/node.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "format/zarr/zarr_json.h"

namespace headrace {
namespace {

Json array_document(const Metadata& metadata) {
  if (metadata.format == Format::n5) return n5_document(metadata);
  return metadata.format == Format::zarr2 ? zarr2_document(metadata) : zarr3_document(metadata);
}

}  // namespace

std::vector<NewDocument> metadata_documents(const Metadata& metadata) {
  std::vector<NewDocument> documents;
  if (metadata.format == Format::zarr2) {
    const Json attributes = zarr2_attributes(metadata);
    if (!attributes.empty())
      documents.push_back({kZarr2Attributes, document_text(attributes, NonFinite::bare)});
  }
  documents.push_back(
      {array_key(metadata.format), document_text(array_document(metadata), NonFinite::bare)});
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
    return write_document(store, key, document_text(document), expect, options, call);
  };
  Json given = parse_json(attributes);
  if (format == Format::zarr3) {
    return write(kZarr3Node, {{"zarr_format", 3}, {"node_type", "group"}, {"attributes", given}});
  }
  if (format == Format::zarr2) {
    return (given.empty() || write(kZarr2Attributes, given)) &&
           write(kZarr2Group, {{"zarr_format", 2}});
  }
  // Stating the version makes the group a valid N5 container root too.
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
  // If another writer gets there first, its document serves as well.
  static_cast<void>(write_document(root, kN5Attributes, document_text({{"n5", kN5Version}}),
                                   Expect::same_as(nullptr), {.durable = sync}, call));
}

std::string metadata_text(const Metadata& metadata) {
  const Json attributes = metadata.format == Format::zarr2 ? zarr2_attributes(metadata) : Json();
  return dump_json(array_document(metadata)) + dump_json(attributes);
}

void warn_of_non_finite(const Json& attributes, const Call& call) {
  if (!holds_non_finite(attributes)) return;
  call.warn("JSON has no NaN or Infinity, so those in the attributes are written as strings");
}

}  // namespace headrace
