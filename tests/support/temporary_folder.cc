#include "support/temporary_folder.h"

#include <filesystem>

#include "base/os/os.h"

namespace headrace {

TemporaryFolder::TemporaryFolder() {
  const std::u8string above = std::filesystem::temp_directory_path().u8string();
  path_ = os::absolute(std::string(above.begin(), above.end()) + "/headrace-test-" +
                       std::to_string(os::random_number()));
  os::make_folders(path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(std::u8string(path_.begin(), path_.end()), ignored);
}

}  // namespace headrace
