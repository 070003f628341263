// Small objects that are read and written whole: metadata and journals.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/fail.h"
#include "base/json.h"
#include "store/store.h"

namespace headrace {

// Memory that a document may take under any limit, so that the job itself says what it needs.
inline constexpr std::uint64_t kAffordableDocument = 6 * kMiB;

struct NewDocument {
  std::string key;
  std::string text;
};

struct Document {
  std::unique_ptr<Object> object;  // Null if there is none.
  std::string text;

  explicit operator bool() const { return object != nullptr; }
};

Document read_document(Store& store, std::string_view key, Call& call);

// Returns parse(). An Error from that is thrown again as a fault of the document at `key`.
template <typename Parse>
auto blaming_document(const Store& store, std::string_view key, const Parse& parse) {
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

// With DraftOptions::durable, it is on stable storage on return. False as for Draft::commit().
[[nodiscard]] bool write_document(Store& store, const std::string& key, std::string_view text,
                                  const Expect& expect, const DraftOptions& options, Call& call);

// Replaces a document with the text that `rewrite` makes of it, and returns that text. If another
// writer comes first, `rewrite` runs again on what that one stored, so no change is lost.
std::string update_document(Store& store, const std::string& key,
                            FunctionRef<std::string(const Document& old)> rewrite,
                            const DraftOptions& options, Call& call);

// Removes a document of our own. Where a bucket allows no erasing, it stays, and an empty object
// beside it marks that very text as removed. Whoever finds the document must then ask for the mark.
void remove_document(Store& store, const std::string& key, Call& call);
bool is_marked_removed(Store& store, const std::string& key, std::string_view text, Call& call);
// As read_document(), but one that is marked counts as absent.
Document read_unless_removed(Store& store, const std::string& key, Call& call);

}  // namespace headrace
