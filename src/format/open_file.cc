#include "format/open_file.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/lfs_pointer.h"
#include "base/strings.h"
#include "format/bdv/bdv_xml.h"
#include "format/hdf5/hdf5.h"
#include "format/netcdf/classic.h"
#include "format/node.h"
#include "format/npy/npy.h"
#include "format/tiff/file_set.h"
#include "format/tiff/tiff.h"
#include "format/zip/zip_store.h"
#include "store/open_store.h"
#include "store/read_only_store.h"

namespace headrace {
namespace {

using namespace std::string_view_literals;

// Bounds the recursion, since an archive can contain itself.
constexpr int kMaxArchiveDepth = 2;
// How many of a group's members an error message lists.
constexpr std::size_t kMaxListedMembers = 12;
constexpr std::string_view kNpyExtension = ".npy";
// The chunks of an array inside a file have no keys. These only name them in messages.
const ChunkKeys kKeysInFile = {.leading_c = false, .separator = '.'};

// The store of a node inside a file.
class MemberStore final : public EmptyStore {
 public:
  MemberStore(PinnedFile file, std::string_view path)
      : file_(std::move(file)), path_(path.empty() ? "" : "/" + std::string(path)) {}

  bool remote() const override { return file_.remote(); }
  std::size_t read_memory() const override { return file_.store()->read_memory(); }
  std::string name(std::string_view key) const override {
    return fmt::format("{}{}{}{}", file_.name(), path_, key.empty() ? "" : ", chunk ", key);
  }
  std::string identity() const override { return identity_of(file_) + path_; }

 private:
  PinnedFile file_;
  std::string path_;
};

// Removes empty parts and ".", and resolves "..".
std::string normalize_path(const PinnedFile& file, std::string_view path) {
  std::vector<std::string_view> parts;
  for (const std::string_view part : split(path, '/')) {
    if (part == ".." && parts.empty()) {
      fail(ErrorKind::invalid_argument, "{}: is a file, and the path '{}' leads outside it",
           file.name(), path);
    }
    if (part == "..") parts.pop_back();
    if (part != ".." && part != "." && !part.empty()) parts.push_back(part);
  }
  return fmt::to_string(fmt::join(parts, "/"));
}

// Explains why a file without a known signature cannot be opened. It returns only for a ".zip"
// name, since an archive may start with anything, such as a program that extracts it.
void refuse_unless_zip(const PinnedFile& file) {
  const std::string_view start = as_text(file.start());
  if (start.empty()) fail(ErrorKind::damaged, "{}: is empty (interrupted write?)", file.name());
  if (starts_lfs_pointer(start)) fail(ErrorKind::damaged, "{}: {}", file.name(), kLfsPointerCause);
  if (is_node_key(file.key())) {
    fail(ErrorKind::not_found, "{}: is a file of metadata. Name the folder that holds it.",
         file.name());
  }
  if (start.starts_with("\x0e\x03\x13\x01")) {
    fail(ErrorKind::unsupported, "{}: is HDF4, which is not supported. h4toh5 converts it.",
         file.name());
  }
  if (start.starts_with("\x1f\x8b")) {
    fail(ErrorKind::unsupported, "{}: is compressed with gzip. Unpack it first.", file.name());
  }
  if (start.starts_with('{') && (start.find("\"refs\"") != std::string_view::npos ||
                                 start.find("\".zgroup\"") != std::string_view::npos)) {
    fail(ErrorKind::unsupported,
         "{}: is a kerchunk reference set, which only fsspec opens. In Python, give "
         "zarr.storage.FsspecStore.from_url(\"reference://\", {{\"fo\": PATH}}).",
         file.name());
  }
  if (lowercase(file.name()).ends_with(".zip")) return;
  fail(ErrorKind::not_found, "{}: is a file, but not HDF5, NetCDF, TIFF, .npy or zip", file.name());
}

std::string abbreviated_list(std::vector<std::string> names) {
  if (names.size() > kMaxListedMembers) {
    names.resize(kMaxListedMembers);
    names.emplace_back("...");
  }
  return fmt::to_string(fmt::join(names, ", "));
}

[[noreturn]] void refuse_missing(const PinnedFile& file, std::string_view path,
                                 const std::vector<std::string>& members) {
  fail(ErrorKind::not_found, "{}: has no array '{}'{}{}", file.name(), path,
       members.empty() ? "" : ". It holds: ", abbreviated_list(members));
}

std::vector<std::string> members_of(Store& folder, Call& call) {
  std::vector<std::string> names;
  const auto collect = [&](const Entry& entry) {
    std::string_view name = entry.key;
    if (!entry.is_folder && name.ends_with(kNpyExtension)) name.remove_suffix(kNpyExtension.size());
    if (!name.starts_with('.') && !is_node_key(name)) names.emplace_back(name);
    return names.size() <= kMaxListedMembers;
  };
  static_cast<void>(folder.list({.recursive = false}, collect, call));
  return names;
}

Node node_in_file(const PinnedFile& file, FileKind kind, std::string_view path, Member member) {
  Node node = {std::make_shared<MemberStore>(file, path), std::move(member.array)};
  if (node.metadata) {
    node.metadata->keys = kKeysInFile;
    return node;
  }
  node.group = {.format = kind == FileKind::netcdf || member.netcdf ? Format::netcdf : Format::hdf5,
                .attributes = std::move(member.attributes),
                .attribute_types = std::move(member.attribute_types),
                .in_file = std::make_shared<FileGroup>(
                    FileGroup{file, kind, std::string(path), std::move(member.members)})};
  return node;
}

Node open_within(const PinnedFile& file, FileKind kind, std::string_view path, int depth,
                 Call& call);

// Tries `path` as a Zarr, N5 or TIFF folder, then as a path that leads into a file in the archive,
// and last as a plain folder. `depth` counts the archives around this one.
Node open_in_archive(const PinnedFile& file, std::string_view path, int depth, Call& call) {
  if (depth > kMaxArchiveDepth) {
    fail(ErrorKind::unsupported, "{}: lies within too many other archives", file.name());
  }
  const ZipArchive archive(file, call);
  const auto place = archive.find(path);
  Node node = place ? open_folder(archive.folder(*place), call) : Node();
  if (node.exists()) return node;
  for (std::size_t end = 0; end < path.size(); ++end) {
    end = std::min(path.find('/', end), path.size());
    const std::string_view rest = path.substr(std::min(end + 1, path.size()));
    // NumPy names the members of an .npz file without their ending.
    for (const std::string_view ending : {""sv, kNpyExtension}) {
      const auto key = archive.find(fmt::format("{}{}", path.substr(0, end), ending));
      if (!key) continue;
      const std::size_t name = key->rfind('/') + 1;
      const auto folder = archive.folder(key->substr(0, name - (name > 0 ? 1 : 0)));
      if (const auto inner = PinnedFile::open(folder, key->substr(name), call)) {
        return open_within(*inner, detect_file_kind(*inner, call), rest, depth + 1, call);
      }
    }
  }
  if (place) {
    node.group = {.format = Format::npy, .stated = false, .archives = depth + 1};
    return node;
  }
  refuse_missing(file, path, members_of(*archive.folder(archive.find("").value_or("")), call));
}

Node open_within(const PinnedFile& file, FileKind kind, std::string_view path, int depth,
                 Call& call) {
  if (kind == FileKind::unknown) refuse_unless_zip(file);
  if (kind == FileKind::unknown || kind == FileKind::zip) {
    return open_in_archive(file, path, depth, call);
  }
  Node node = {.store = std::make_shared<MemberStore>(file, path)};
  if (kind == FileKind::bdv && path.empty()) {
    node.bdv_xml = std::make_shared<PinnedFile>(file);
    return node;
  }
  if (kind == FileKind::npy && path.empty()) node.metadata = read_npy(file, call);
  if (kind == FileKind::tiff) node.metadata = read_tiff(file, path, call);
  if (kind == FileKind::hdf5 || kind == FileKind::netcdf) {
    const auto read = kind == FileKind::hdf5 ? read_hdf5 : read_classic_netcdf;
    std::optional<Member> member = read(file, path, call);
    if (!member) refuse_missing(file, path, read(file, "", call).value_or(Member()).members);
    return node_in_file(file, kind, path, std::move(*member));
  }
  if (!node.metadata) refuse_missing(file, path, {});
  node.metadata->keys = kKeysInFile;
  return node;
}

}  // namespace

FileKind detect_file_kind(const PinnedFile& file, Call& call) {
  const std::string_view start = as_text(file.start());
  const auto starts = [&](auto... magic) { return (start.starts_with(magic) || ...); };
  if (starts("PK\3\4"sv, "PK\5\6"sv, "PK\7\10"sv, "PK00PK"sv)) return FileKind::zip;
  if (starts("\x93NUMPY"sv)) return FileKind::npy;
  if (starts("II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv)) return FileKind::tiff;
  if (starts("CDF\1"sv, "CDF\2"sv, "CDF\5"sv)) return FileKind::netcdf;
  if (is_bdv_xml(start)) return FileKind::bdv;
  return is_hdf5(file, call) ? FileKind::hdf5 : FileKind::unknown;
}

Node open_in_file(const PinnedFile& file, FileKind kind, std::string_view path, Call& call) {
  return open_within(file, kind, normalize_path(file, path), 0, call);
}

void open_all_in_file(const FileGroup& group, FunctionRef<void(std::size_t, Node)> visit,
                      Call& call) {
  std::vector<std::string> paths;
  paths.reserve(group.members.size());
  for (const std::string& name : group.members) paths.push_back(join_path(group.path, name));
  const auto take = [&](std::size_t index, Member member) {
    visit(index, node_in_file(group.file, group.kind, paths[index], std::move(member)));
  };
  const auto read = group.kind == FileKind::hdf5 ? read_hdf5_members : read_classic_members;
  read(group.file, paths, take, call);
}

Node open_archived_file(const std::shared_ptr<Store>& folder, const GroupMetadata& group,
                        const std::string& name, Call& call) {
  for (const std::string& key : {name, name + std::string(kNpyExtension)}) {
    if (!has_container_extension(key)) continue;
    if (const auto file = PinnedFile::open(folder, key, call))
      return open_within(*file, detect_file_kind(*file, call), "", group.archives, call);
  }
  return {};
}

std::optional<std::string> archived_member_name(std::string_view file) {
  if (!has_container_extension(file)) return std::nullopt;
  if (file.ends_with(kNpyExtension)) file.remove_suffix(kNpyExtension.size());
  return std::string(file);
}

Node open_folder(std::shared_ptr<Store> store, Call& call) {
  Node node = read_node(std::move(store), std::nullopt, call);
  return node.exists() ? node : read_tiff_folder(node.store, call);
}

Node open_folder_tiff(const std::shared_ptr<Store>& folder, const std::string& key,
                      std::int64_t series, Call& call) {
  const PinnedFile file = tiff::open_required(folder, key, call);
  Node node = {std::make_shared<MemberStore>(file, ""), read_tiff_in_folder(file, series, call)};
  node.metadata->keys = kKeysInFile;
  return node;
}

void refuse_group(const Node& node, Call& call) {
  const auto& in_file = node.group.value().in_file;
  const std::vector<std::string> names = in_file ? in_file->members : members_of(*node.store, call);
  fail(ErrorKind::unsupported, "{}: is a group, not an array. Name one of the arrays in it{}{}",
       node.store->name(), names.empty() ? "." : ": ", abbreviated_list(names));
}

}  // namespace headrace
