// Small objects that are read and written whole: metadata and journals.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "store/store.h"

namespace headrace {

// The program's own code and data that a command has yet to touch when it measures its size.
inline constexpr std::uint64_t kCodeToCome = 4 * kMiB;

struct NewDocument {
  std::string key;
  std::string text;
};

struct Document {
  std::unique_ptr<Object> object;  // Null if there is none.
  std::string text;

  explicit operator bool() const { return object != nullptr; }
};

Document read_document(Store& store, std::string_view key, Call& call, bool for_update = false);

// With DraftOptions::durable, it is on stable storage on return. False as for Draft::commit().
[[nodiscard]] bool write_document(Store& store, const std::string& key, std::string_view text,
                                  const Expect& expect, const DraftOptions& options, Call& call);

}  // namespace headrace
