#include "copy/side_file.h"

#include "runtime/buffer.h"

namespace headrace::copying {
namespace {

// A remote read should be large, so that its latency matters little. A local one should be small
// enough to stay in the CPU cache.
constexpr std::size_t kRemoteSideFileBuffer = 4 * kMiB;
constexpr std::size_t kLocalSideFileBuffer = 256 * kKiB;

}  // namespace

std::size_t side_file_buffer(const CopySpec& spec, const SideFile& file) {
  const std::size_t max_size =
      spec.source_store->remote() ? kRemoteSideFileBuffer : kLocalSideFileBuffer;
  return Buffer::footprint(std::clamp<std::uint64_t>(file.size, 1, max_size));
}

void copy_side_file(Context& context, const SideFile& file, const CommitterAndJournal& route) {
  JobGroup& jobs = context.jobs();
  Call& call = jobs.call();
  Store& source = *context.spec().source_store;
  const std::size_t size = side_file_buffer(context.spec(), file);
  MemoryReservation reservation(call.budget(), jobs.memory_for_jobs(), size, call);
  const Buffer buffer(size, reservation);
  const std::unique_ptr<Object> object = source.open(file.key, {.head = buffer.bytes()}, call);
  if (!object || object->size() != file.size) {
    fail(ErrorKind::changed,
         "{}: changed while it was being copied. Copy it again when nothing writes to it.",
         source.name(file.key));
  }
  const DraftOptions options = {
      .staging = route.journal->staging(), .durable = jobs.limits().sync(), .uncontended = true};
  std::unique_ptr<Draft> draft = context.store().draft(file.key, options, call);
  for (std::uint64_t done = 0; done < file.size; done += size) {
    const MutableBytes part = buffer.bytes().first(std::min<std::uint64_t>(size, file.size - done));
    if (done > 0) object->read(done, part, call);
    draft->write(done, part);
    jobs.monitor().progress()->advance(part.size());
    jobs.monitor().poll();
  }
  draft->seal();
  route.committer->add({.ordinal = route.first_ordinal,
                        .key = file.key,
                        .draft = std::move(draft),
                        .size = file.size});
}

}  // namespace headrace::copying
