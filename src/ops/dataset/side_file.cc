#include "ops/dataset/side_file.h"

#include "base/buffer.h"

namespace headrace {

std::size_t side_file_buffer(const Site& site, const SideFile& file) {
  const std::size_t most = site.blueprint.source_store->remote() ? 4 * kMiB : 256 * kKiB;
  return Buffer::footprint(std::clamp<std::uint64_t>(file.size, 1, most));
}

void copy_side_file(const Site& site, const SideFile& file, const LotCopy::Ledger& ledger) {
  Ration& ration = site.ration;
  Call& call = ration.call();
  Store& source = *site.blueprint.source_store;
  const std::size_t size = side_file_buffer(site, file);
  Allowance allowance(ration.budget(), ration.limit() - ration.baseline(), size, call);
  const Buffer buffer(size, allowance);
  const std::unique_ptr<Object> object = source.open(file.key, {.head = buffer.bytes()}, call);
  if (!object || object->size() != file.size) {
    fail(ErrorKind::changed,
         "{}: changed while it was being copied. Copy it again when nothing writes to it.",
         source.name(file.key));
  }
  const DraftOptions options = {
      .staging = ledger.journal->staging(), .durable = ration.sync(), .uncontended = true};
  std::unique_ptr<Draft> draft = site.store.draft(file.key, options, call);
  for (std::uint64_t done = 0; done < file.size; done += size) {
    const MutableBytes part = buffer.bytes().first(std::min<std::uint64_t>(size, file.size - done));
    if (done > 0) object->read(done, part, call);
    draft->write(done, part);
    ration.meter()->advance(part.size());
    ration.attend();
  }
  draft->seal();
  ledger.committer->add({.ordinal = ledger.first_ordinal,
                         .key = file.key,
                         .draft = std::move(draft),
                         .size = file.size});
}

}  // namespace headrace
