#include "format/document.h"

#include "base/fail.h"
#include "base/json.h"
#include "base/limits.h"
#include "base/os.h"
#include "base/settings.h"
#include "headrace/text.h"

namespace headrace {
namespace {

constexpr std::size_t kUsualSize = 32 * kKiB;
constexpr std::size_t kAlwaysAffordable = 6 * kMiB;
constexpr int kAttempts = 8;

void require_room(const std::string& name, std::uint64_t size, std::uint64_t memory,
                  const Call& call) {
  if (memory <= kAlwaysAffordable) return;
  const RunOptions& options = call.options();
  const std::uint64_t limit = options.memory.value_or(settings().memory);
  const std::uint64_t needed =
      memory + (options.whole_process ? os::resident_memory() + kCodeToCome : 0);
  if (needed <= limit) return;
  fail(ErrorKind::memory,
       "{}: has {}, and reading it needs at least {} MiB. Raise the memory limit.", name,
       format_size(size), ceil_div<std::uint64_t>(needed, kMiB) + 1);
}

Document read_once(Store& store, std::string_view key, Call& call, bool for_update) {
  Document document;
  document.text.resize(kUsualSize);
  const auto bytes = [&] { return std::as_writable_bytes(std::span(document.text)); };
  document.object = store.open(key, {.head = bytes(), .for_update = for_update}, call);
  const std::uint64_t size = document ? document.object->size() : 0;
  if (size > kLargestMetadata) {
    fail(ErrorKind::unsupported, "{}: has {}, and metadata may have at most {}", store.name(key),
         format_size(size), format_size(kLargestMetadata));
  }
  require_room(store.name(key), size, kJsonTextCopies * size, call);
  document.text.resize(size);
  if (size > kUsualSize) document.object->read(kUsualSize, bytes().subspan(kUsualSize), call);
  require_room(store.name(key), size, json_memory(document.text), call);
  return document;
}

}  // namespace

Document read_document(Store& store, std::string_view key, Call& call, bool for_update) {
  for (int attempt = 1;; ++attempt) {
    try {
      return read_once(store, key, call, for_update);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::changed || attempt == kAttempts) throw;
    }
  }
}

bool write_document(Store& store, const std::string& key, std::string_view text,
                    const Expect& expect, const DraftOptions& options, Call& call) {
  const std::unique_ptr<Draft> draft = store.draft(key, options, call);
  draft->write(0, as_bytes(text));
  draft->seal();
  Draft* const one = draft.get();
  if (options.durable) store.sync_drafts({&one, 1});
  if (!draft->commit(expect, call)) return false;
  if (options.durable) store.sync_keys({&key, 1});
  return true;
}

}  // namespace headrace
