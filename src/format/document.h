// Documents: small objects that are read and written whole, such as metadata and journals.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/fail.h"
#include "base/json.h"
#include "store/store.h"

namespace headrace {

// A document may take this much memory under any limit. So a limit that is too low is reported by
// the job, which knows how much it needs in all, and not by the reading of its metadata.
inline constexpr std::uint64_t kAlwaysAllowedDocumentMemory = 6 * kMiB;

// A document that has yet to be written.
struct NewDocument {
  std::string key;
  std::string text;
};

// A document that has been read. It is false if there was none.
struct Document {
  std::unique_ptr<Object> object;  // The version that was read. Null if there is none.
  std::string text;

  explicit operator bool() const { return object != nullptr; }
};

// Starts again if the document is replaced during the read. Throws ErrorKind::memory if parsing it
// as JSON would exceed the memory limit.
Document read_document(Store& store, std::string_view key, Call& call);

// Returns parse(). If that throws an Error, this adds the document's name to the message, and makes
// it ErrorKind::damaged unless it is ErrorKind::unsupported.
template <typename Parse>
auto with_document_context(const Store& store, std::string_view key, const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    const ErrorKind kind =
        error.kind() == ErrorKind::unsupported ? error.kind() : ErrorKind::damaged;
    fail(kind, "{}: {}", store.name(key), error.what());
  }
}

// JSON as we store it: indented, and with a final newline.
std::string document_text(const Json& document, NonFinite style = NonFinite::quoted);

// Returns false if `expect` does not hold, as Draft::commit() does. With DraftOptions::durable, the
// document is on stable storage when this returns. It stays in the page cache.
[[nodiscard]] bool write_document(Store& store, const std::string& key, std::string_view text,
                                  const Expect& expect, const DraftOptions& options, Call& call);

// Replaces a document with the text that `rewrite` makes of it, and returns that text. If another
// writer commits first, `rewrite` runs again on that writer's version, so no change is lost.
std::string update_document(Store& store, const std::string& key,
                            FunctionRef<std::string(const Document& old)> rewrite,
                            const DraftOptions& options, Call& call);

// Removes one of our own documents. If a bucket does not permit deletion, the document stays, and
// an empty marker object beside it declares that exact text removed. Readers of such a document
// must therefore call is_marked_removed() or read_unless_removed().
void remove_document(Store& store, const std::string& key, Call& call);
bool is_marked_removed(Store& store, const std::string& key, std::string_view text, Call& call);
// As read_document(), but a document that is marked as removed counts as absent.
Document read_unless_removed(Store& store, const std::string& key, Call& call);

}  // namespace headrace
