// Stands in for format/hdf5/ when HEADRACE_HDF5 is off.
#include "format/hdf5/hdf5.h"

#include <algorithm>
#include <array>

#include "base/fail.h"

namespace headrace {
namespace {

[[noreturn]] void refuse_hdf5(const PinnedFile& file) {
  fail(ErrorKind::unsupported,
       "{}: is HDF5 or NetCDF-4, which was left out of this build of headrace. Convert it with a "
       "build that has HEADRACE_HDF5, such as the one for Linux.",
       file.name());
}

}  // namespace

bool is_hdf5(const PinnedFile& file, Call& call) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  std::array<std::byte, kSignature.size()> found = {};
  for (std::uint64_t at = 0; at + found.size() <= file.size() && at <= kGiB;
       at = std::max<std::uint64_t>(2 * at, 512)) {
    file.slice({at, found.size()}, {.head = found}, call);
    if (as_text(found) == kSignature) return true;
  }
  return false;
}

std::optional<Member> read_hdf5(const PinnedFile& file, std::string_view /*path*/, Call& /*call*/) {
  refuse_hdf5(file);
}

void read_hdf5_members(const PinnedFile& file, std::span<const std::string> /*paths*/,
                       MemberVisitor /*visit*/, Call& /*call*/) {
  refuse_hdf5(file);
}

}  // namespace headrace
