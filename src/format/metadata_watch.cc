#include "format/metadata_watch.h"

#include "base/fail.h"
#include "base/fingerprint.h"
#include "format/node.h"
#include "headrace/text.h"

namespace headrace {
namespace {

std::uint64_t version_fingerprint(const Object& object) {
  const std::string version = object.version();
  return version.empty() ? 0 : fingerprint(version);
}

// While a stream runs, the metadata names an index at the front of each shard, and afterwards the
// usual one. A reader may use either.
void ignore_streaming(Metadata& metadata) {
  auto& index = metadata.sharding;
  if (index && index->index_at_start && !index->index_checksum) index = ShardFormat();
}

}  // namespace

std::string layout_text(const Metadata& metadata) {
  const ShardFormat index = metadata.sharding.value_or(ShardFormat());
  std::string text = fmt::format(
      "{} {} {} {} {} {} {} {} {} {}{}{} {}{}", format_name(metadata.format), metadata.type.code(),
      format_shape(metadata.grid.chunks.to_shape()),
      format_shape(metadata.shards().value_or(Shape())), format_shape(metadata.order.to_shape()),
      format_shape(metadata.grid.slot_strides.to_shape()), metadata.swapped,
      metadata.keys.key(Dims(metadata.grid.rank(), 0)), metadata.fill_stated, index.index_at_start,
      index.index_swapped, index.index_checksum, metadata.fill.stated().size(),
      as_text(metadata.fill.stated()));
  for (const CodecPointer& codec : metadata.codecs.codecs()) {
    text += codec->name() + codec->configuration(Dialect::zarr3);
  }
  return text;
}

MetadataWatch::MetadataWatch(const Document& document, const Call& call)
    : metadata_version_(fingerprint(document.object->tag(), fingerprint(document.text))) {
  remember_document(document);
  remember_check_time(*document.object, call.start());
}

void MetadataWatch::remember_document(const Document& document) {
  version_ = version_fingerprint(*document.object);
  text_ = fingerprint(document.text);
}

void MetadataWatch::remember_check_time(const Object& document, Clock::time_point requested_at) {
  if (const auto dates = document.dates()) server_time_ = dates->opened;
  checked_at_ = requested_at;
}

bool MetadataWatch::predates_last_check(std::int64_t modified, const Store& store,
                                        const Call& call) const {
  // A web server's files may be replaced by ones with older dates, so each call must check once.
  if (!store.traits().modified_is_upload_time && !checked_during(call)) return false;
  // server_time_ is INT64_MIN until the server has given a date, and is_old_enough() would then
  // overflow.
  if (modified >= server_time_) return false;
  return Object::Dates{modified, server_time_}.is_old_enough();
}

bool MetadataWatch::check_would_help(const Store& store, const Call& call) const {
  if (!store.remote() || store.traits().immutable) return false;
  // Without a server time, a check helps only if the document has never been read. Otherwise the
  // server is known to give no dates.
  if (server_time_ == INT64_MIN) return metadata_version_ == 0;
  return !store.traits().modified_is_upload_time && !checked_during(call);
}

std::optional<Dims> MetadataWatch::check(Store& store, const Metadata& metadata, Use use,
                                         Call& call) {
  const auto requested_at = Clock::now();
  const char* const key = array_key(metadata.format);
  // Some web servers publish only the consolidated metadata.
  const bool may_be_absent = from_consolidated_metadata_ && metadata_version_ == 0 &&
                             !store.traits().modified_is_upload_time;
  // An unchanged version spares reading the text.
  if (const std::uint64_t known = version_; known != 0) {
    const auto object = store.open(key, {}, call);
    if (object && version_fingerprint(*object) == known) {
      remember_check_time(*object, requested_at);
      return std::nullopt;
    }
  }
  Document document;
  try {
    document = read_document(store, key, call);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::permission || !from_consolidated_metadata_ ||
        metadata_version_ != 0)
      throw;
    return std::nullopt;
  }
  if (!document && may_be_absent) return std::nullopt;
  const auto refuse = [&](std::string_view what) {
    fail(ErrorKind::changed, "{}: has been {} since {}", store.name(), what,
         from_consolidated_metadata_
             ? "its group's metadata was consolidated. Consolidate that again."
             : "it was opened. Open it again.");
  };
  if (!document) refuse("moved, removed or replaced");
  const std::uint64_t text = fingerprint(document.text);
  metadata_version_ = fingerprint(document.object->tag(), text);
  if (text != text_) {
    std::optional<Metadata> stored = parse_array_document(store, metadata.format, document.text);
    if (!stored) refuse("replaced");
    if (stored->keys.separator_unknown) stored->keys = metadata.keys;
    Metadata known = metadata;
    const bool identical = layout_text(*stored) == layout_text(known);
    ignore_streaming(known);
    ignore_streaming(*stored);
    if (!identical && (use == Use::write || layout_text(*stored) != layout_text(known)))
      refuse("replaced by an array of another type or layout");
    // A document that matches only in part is not remembered, so the next check sees it again.
    const Dims& shape = stored->grid.shape;
    if (!std::ranges::equal(shape, metadata.grid.shape, std::greater_equal())) return shape;
    if (!identical) return std::nullopt;
  }
  remember_document(document);
  remember_check_time(*document.object, requested_at);
  return std::nullopt;
}

}  // namespace headrace
