#include "runtime/scratch.h"

#include "base/fail.h"
#include "base/os/os.h"
#include "base/os/paths.h"
#include "runtime/settings.h"

namespace headrace {

std::string scratch_folder(const Call& call, const std::string& preferred) {
  if (const auto named = call.options().scratch ? call.options().scratch : settings().scratch) {
    const auto found = os::status(*named);
    if (!found || found->type != os::FileType::folder) {
      fail(ErrorKind::not_found, "{}: the scratch folder does not exist", *named);
    }
    return *named;
  }
  std::vector<std::string> folders = os::temporary_folders();
  folders.insert(folders.begin(), preferred);
  folders.emplace_back(".");
  for (const std::string& folder : folders) {
    // Files on tmpfs are memory, which would defeat the limit.
    if (os::can_write_in(folder) && !os::file_system(os::absolute(folder)).in_memory) return folder;
  }
  fail(ErrorKind::io, "found no folder on a disk for temporary files. Name one with --scratch.");
}

}  // namespace headrace
