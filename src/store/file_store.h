// The store for a folder on a local disk or a network file system.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "store/store.h"

namespace headrace {

// Each object is a file below `root`, which is created on the first write.
std::shared_ptr<Store> open_file_store(const std::string& root);

// Throws if this system would take the key for another path or for an invalid one, as Windows does
// with "a\b" or "a:b".
void check_file_key(const std::string& root, std::string_view key);
// The same for keys that are to be stored together. If the system ignores case, it also refuses
// keys such as "T/a" and "t/b", which would end up in one folder.
void check_file_keys(const std::string& root, std::span<const std::string_view> keys);

}  // namespace headrace
