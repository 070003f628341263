#include "format/hdf5/hdf5.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/strings.h"
#include "format/hdf5/attributes.h"
#include "format/hdf5/dataset.h"
#include "format/hdf5/dimensions.h"
#include "format/hdf5/links.h"

namespace headrace {
namespace hdf5 {
namespace {

constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
// The signature lies at offset 0, 512, 1024 and so on. In a remote file each try costs a request,
// so the search stops here.
constexpr std::uint64_t kMaxRemoteUserBlock = 1 * kMiB;

// The oldest NetCDF-4 files may be recognisable only by their extension.
bool is_marked_netcdf(const PinnedFile& file, hid_t root) {
  const std::string name = lowercase(file.key());
  return name.ends_with(".nc") || name.ends_with(".nc4") || has_attribute(root, "_NCProperties") ||
         has_attribute(root, "_nc3_strict");
}

// Opens the objects along `path`, from the root to its last part. Empty if the path does not exist.
std::vector<Handle> descend(hid_t file, std::string_view path) {
  std::vector<Handle> chain;
  chain.push_back(follow(file, "/"));
  for (const std::string_view name : split(path, '/')) {
    if (name.empty()) continue;
    if (!is_group(chain.back())) return {};
    Handle next = follow(chain.back(), fmt::format("{}{}", kNonCoordinatePrefix, name));
    if (next.empty()) next = follow(chain.back(), name);
    if (next.empty() || !(is_group(next) || is_dataset(next))) return {};
    chain.push_back(std::move(next));
  }
  return chain;
}

// Lists the members of the last group in `chain`, and sets `netcdf` if one of them is marked as
// NetCDF. It leaves out links back to the group or its ancestors, so that a walk down the tree
// terminates.
std::vector<std::string> members_of(const std::vector<Handle>& chain, bool& netcdf) {
  std::vector<haddr_t> ancestors;
  ancestors.reserve(chain.size());
  for (const Handle& group : chain) ancestors.push_back(address_of(group));
  const auto is_member = [&](const Link& link) {
    try {
      const Handle object = link.address == HADDR_UNDEF ? follow(chain.back(), link.name)
                                                        : open_at(chain.back(), link.address);
      if (object.empty()) return false;
      if (is_group(object)) return std::ranges::count(ancestors, address_of(object)) == 0;
      if (!is_dataset(object)) return false;
      netcdf = netcdf || has_netcdf_marks(object);
      return !is_bare_dimension(object);
    } catch (const Error&) {
      return true;  // Opening it will say what is wrong.
    }
  };
  std::vector<std::string> names;
  for (const Link& link : links_of(chain.back())) {
    if (!is_member(link)) continue;
    names.push_back(link.name.substr(
        link.name.starts_with(kNonCoordinatePrefix) ? kNonCoordinatePrefix.size() : 0));
  }
  return names;
}

std::optional<Member> read_member(const ObjectRef& ref, hid_t file, std::string_view path,
                                  std::vector<std::string>& warnings) {
  const std::vector<Handle> chain = descend(file, path);
  if (chain.empty()) return std::nullopt;
  const hid_t object = chain.back();
  bool netcdf = is_marked_netcdf(ref.file(), chain.front());
  Member member;
  if (is_group(object)) {
    member.members = members_of(chain, netcdf);
    member.netcdf = netcdf;
    member.attributes = read_attributes(object, netcdf, warnings, &member.attribute_types);
    return member;
  }
  if (is_bare_dimension(object))
    fail(ErrorKind::not_found, "is a NetCDF dimension without a variable");
  netcdf = netcdf || has_netcdf_marks(object);
  member.array = read_dataset(ref.with_dataset(address_of(object)), object,
                              std::span(chain).first(chain.size() - 1), netcdf);
  member.array->attributes =
      read_attributes(object, netcdf, warnings, &member.array->attribute_types);
  return member;
}

}  // namespace
}  // namespace hdf5

bool is_hdf5(const PinnedFile& file, Call& call) {
  constexpr std::size_t kSize = hdf5::kSignature.size();
  const std::uint64_t last = file.remote() ? hdf5::kMaxRemoteUserBlock : INT64_MAX;
  for (std::uint64_t at = 0; at <= last && at + kSize <= file.size();
       at = std::max<std::uint64_t>(2 * at, 512)) {
    std::array<std::byte, kSize> found = {};
    if (at + kSize <= file.start().size()) {
      std::ranges::copy(file.start().subspan(at, kSize), found.begin());
    } else {
      file.slice({at, kSize}, {.head = found}, call);
    }
    if (as_text(found) == hdf5::kSignature) return true;
  }
  return false;
}

std::optional<Member> read_hdf5(const PinnedFile& file, std::string_view path, Call& call) {
  const hdf5::ObjectRef ref(file,
                            path.empty() ? file.name() : fmt::format("{}/{}", file.name(), path));
  std::optional<Member> member;
  std::vector<std::string> warnings;
  ref.with_library(hdf5::ObjectRef::WorkKind::long_running, call,
                   [&](hid_t opened, hdf5::DriverSession& /*session*/) {
                     member = hdf5::read_member(ref, opened, path, warnings);
                   });
  for (const std::string& warning : warnings) call.warn(ref.name() + ": " + warning);
  return member;
}

void read_hdf5_members(const PinnedFile& file, std::span<const std::string> paths,
                       MemberVisitor visit, Call& call) {
  const hdf5::ObjectRef whole(file, file.name());
  std::vector<std::string> messages;
  std::size_t next = 0;
  const auto read_rest = [&](hid_t opened, hdf5::DriverSession& session) {
    for (; next < paths.size(); ++next) {
      call.check();
      const hdf5::ObjectRef ref(file, fmt::format("{}/{}", file.name(), paths[next]));
      std::vector<std::string> warnings;
      std::optional<Member> member = hdf5::read_member(ref, opened, paths[next], warnings);
      session.rethrow();
      for (const std::string& warning : warnings) messages.push_back(ref.name() + ": " + warning);
      if (member) visit(next, std::move(*member));
    }
  };
  while (next < paths.size()) {
    try {
      whole.with_library(hdf5::ObjectRef::WorkKind::long_running, call, read_rest);
    } catch (const Error& error) {
      if (!is_member_error(error)) throw;
      ++next;
    }
  }
  for (const std::string& message : messages) call.warn(message);
}

}  // namespace headrace
