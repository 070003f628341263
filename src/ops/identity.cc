#include "ops/identity.h"

#include "headrace/text.h"

namespace headrace {

std::string layout_text(const Metadata& metadata) {
  // Not the shape: an array may grow while a copy into it or out of it is unfinished.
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

std::string describe(const Region& region) {
  return format_shape(region.window.start.to_shape()) +
         format_shape(region.window.step.to_shape()) + format_shape(region.count.to_shape());
}

void require_unchanged(const Region& source, const Survey& found, Journal* journal, Call& call) {
  if (!found.listed || survey(source, true, 0, call).version == found.version) return;
  if (journal != nullptr) journal->forget_progress();
  fail(ErrorKind::changed,
       "{}: changed while it was being copied. Copy it again when nothing writes to it.",
       source.store->name());
}

}  // namespace headrace
