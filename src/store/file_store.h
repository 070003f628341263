#pragma once

#include <memory>
#include <span>
#include <string>

#include "store/store.h"

namespace headrace {

// Objects as files below `root`, which is made on the first write.
std::shared_ptr<Store> open_file_store(const std::string& root);

// Refuses a key that this system would take for another path, or for none, such as "a\b" or "a:b"
// on Windows.
void check_file_key(const std::string& root, std::string_view key);
// The same for keys that are to lie side by side, and refuses "T/a" with "t/b" where the system
// would put both into one folder.
void check_file_keys(const std::string& root, std::span<const std::string_view> keys);

}  // namespace headrace
