#include "format/document.h"

#include "base/fail.h"
#include "base/fingerprint.h"
#include "base/input_limits.h"
#include "base/json.h"
#include "base/os/os.h"
#include "headrace/text.h"
#include "runtime/memory_costs.h"
#include "store/retry_on_conflict.h"

namespace headrace {
namespace {

// The first request reads this much. A larger document needs a second request.
constexpr std::size_t kFirstReadSize = 32 * kKiB;
// How many times to try reading a document that keeps being replaced.
constexpr int kMaxReadAttempts = 8;

// The part of the memory limit that the process needs apart from the document.
std::uint64_t memory_in_use(const Call& call) {
  return call.options().whole_process ? os::resident_memory() + kUntouchedCodeMemory : 0;
}

// Computes json_memory() piece by piece, for an object that is too large to hold.
std::uint64_t json_memory_of(const Object& object, Call& call) {
  std::string piece(kMiB, '\0');
  JsonMemory memory;
  for (std::uint64_t at = 0; at < object.size(); at += piece.size()) {
    piece.resize(std::min<std::uint64_t>(piece.size(), object.size() - at));
    object.read(at, std::as_writable_bytes(std::span(piece)), call);
    memory.add(piece);
  }
  return memory.total();
}

Document read_once(Store& store, std::string_view key, Call& call) {
  Document document;
  document.text.resize(kFirstReadSize);
  const auto bytes = [&] { return std::as_writable_bytes(std::span(document.text)); };
  document.object = store.open(key, {.head = bytes()}, call);
  const std::uint64_t size = document ? document.object->size() : 0;
  if (size > kMaxMetadataSize) {
    fail(ErrorKind::unsupported, "{}: has {}, and metadata may have at most {}", store.name(key),
         format_size(size), format_size(kMaxMetadataSize));
  }
  // Measured before the text is loaded, so that the error always names the same required limit.
  const std::uint64_t in_use = size > kFirstReadSize ? memory_in_use(call) : 0;
  const auto fits = [&](std::uint64_t memory) {
    return memory <= kAlwaysAllowedDocumentMemory || memory + in_use <= call.memory_limit();
  };
  const bool text_fits = fits(kJsonTextCopies * size);
  if (text_fits) {
    document.text.resize(size);
    if (size > kFirstReadSize)
      document.object->read(kFirstReadSize, bytes().subspan(kFirstReadSize), call);
  }
  const std::uint64_t memory =
      text_fits ? json_memory(document.text) : json_memory_of(*document.object, call);
  if (!fits(memory)) {
    fail(ErrorKind::memory,
         "{}: has {}, and reading it needs at least {} MiB. Raise the memory limit.",
         store.name(key), format_size(size), ceil_div<std::uint64_t>(memory + in_use, kMiB) + 1);
  }
  return document;
}

std::string removal_marker_key(const std::string& key, std::string_view text) {
  return fmt::format("{}.{:016x}.removed", key, fingerprint(text));
}

}  // namespace

Document read_document(Store& store, std::string_view key, Call& call) {
  for (int attempt = 1;; ++attempt) {
    try {
      return read_once(store, key, call);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::changed || attempt == kMaxReadAttempts) throw;
    }
  }
}

std::string document_text(const Json& document, NonFinite style) {
  return dump_json(document, 2, style) + "\n";
}

bool write_document(Store& store, const std::string& key, std::string_view text,
                    const Expect& expect, const DraftOptions& options, Call& call) {
  DraftOptions cached = options;
  cached.keep_cached = true;
  const std::unique_ptr<Draft> draft = store.draft(key, cached, call);
  draft->write(0, as_bytes(text));
  draft->seal();
  Draft* const only_draft = draft.get();
  if (options.durable) store.sync_drafts({&only_draft, 1});
  Expect waiting = expect;
  waiting.wait_for_lock = true;
  if (!draft->commit(waiting, call)) return false;
  if (options.durable) store.sync_keys({&key, 1});
  return true;
}

std::string update_document(Store& store, const std::string& key,
                            FunctionRef<std::string(const Document& old)> rewrite,
                            const DraftOptions& options, Call& call) {
  std::string text;
  retry_on_conflict(store, key, call, [&] {
    const Document old = read_document(store, key, call);
    if (old && !old.object->try_lock_for_write()) return false;
    text = rewrite(old);
    return write_document(store, key, text, Expect::same_as(old.object.get()), options, call);
  });
  return text;
}

void remove_document(Store& store, const std::string& key, Call& call) {
  try {
    static_cast<void>(store.erase(key, {.wait_for_lock = true}, call));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::permission || !store.remote()) throw;
    if (const Document left = read_unless_removed(store, key, call)) {
      static_cast<void>(write_document(store, removal_marker_key(key, left.text), "",
                                       Expect::anything(), {}, call));
    }
  }
}

bool is_marked_removed(Store& store, const std::string& key, std::string_view text, Call& call) {
  try {
    return store.remote() && store.open(removal_marker_key(key, text), {}, call) != nullptr;
  } catch (const Error& error) {
    // A bucket that hides its keys also denies those that it does not have.
    if (error.kind() != ErrorKind::permission) throw;
    return false;
  }
}

Document read_unless_removed(Store& store, const std::string& key, Call& call) {
  Document document = read_document(store, key, call);
  if (document && is_marked_removed(store, key, document.text, call)) return {};
  return document;
}

}  // namespace headrace
