#include "format/open_node.h"

#include <algorithm>
#include <array>
#include <exception>

#include "base/fail.h"
#include "base/os/os.h"
#include "base/strings.h"
#include "format/open_file.h"
#include "headrace/detail/url.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// How many of a remote location's last path components are tried as files when their names do not
// suggest one. Each try costs a request.
constexpr std::size_t kMaxGuessDepth = 3;

constexpr std::array kContainerExtensions = {
    ".zip",  ".ozx", ".npz",  ".npy", ".nc",  ".nc3", ".nc4", ".cdf",  ".h5",  ".hdf",
    ".hdf5", ".he5", ".h5ad", ".ims", ".mat", ".nwb", ".tif", ".tiff", ".btf", ".tf8"};

// A location that may be a file, and the path from there to the location being opened.
struct Candidate {
  Location location;
  Parent parent;
  std::string path;
};

// Returns the location itself, then each of its ancestors.
std::vector<Candidate> candidates_for(Location location) {
  std::vector<Candidate> candidates;
  std::string path;
  while (auto parent = parent_of(location)) {
    candidates.push_back({location, *parent, path});
    path = path.empty() ? parent->name : fmt::format("{}/{}", parent->name, path);
    location = parent->location;
  }
  return candidates;
}

std::optional<PinnedFile> file_at(const Candidate& candidate, Call& call) {
  // A URL may spell a slash as %2F, which a key cannot.
  if (candidate.parent.name.find('/') != std::string::npos) {
    return PinnedFile::open(open_store(candidate.location), "", call);
  }
  return PinnedFile::open(open_store(candidate.parent.location), candidate.parent.name, call);
}

// Returns the location or its nearest ancestor that exists, unless that is a folder.
std::optional<Candidate> local_file(const Location& location) {
  for (const Candidate& candidate : candidates_for(location)) {
    const auto found = os::status(with_absolute_url(candidate.location).url);
    if (found) return found->type == os::FileType::folder ? std::nullopt : std::optional(candidate);
  }
  return std::nullopt;
}

// Opens a location in a store without real folders, which cannot tell us which part of the path is
// a file. It tries, in order: the parts with a known extension, Zarr or N5 at the location itself,
// and a few of the other parts. An error that may only mean "not here" is reported only if every
// try fails.
class RemoteSearch {
 public:
  RemoteSearch(const Location& location, Call& call)
      : candidates_(candidates_for(location)), call_(call) {}

  Node run(const std::shared_ptr<Store>& store) {
    for (const Candidate& candidate : candidates_) {
      if (!has_container_extension(candidate.parent.name)) continue;
      if (auto node = try_file(candidate, /*has_extension=*/true)) return std::move(*node);
    }
    std::exception_ptr failure;
    try {
      if (Node node = open_folder(store, call_); node.exists()) return node;
    } catch (const Error& error) {
      // A server may deny what it does not have, or send the file whatever follows its name.
      if (error.kind() != ErrorKind::permission && error.kind() != ErrorKind::damaged) throw;
      failure = std::current_exception();
    }
    for (const Candidate& candidate :
         std::span(candidates_).first(std::min(candidates_.size(), kMaxGuessDepth))) {
      if (has_container_extension(candidate.parent.name)) continue;
      if (auto node = try_file(candidate, /*has_extension=*/false)) return std::move(*node);
    }
    if (failure) std::rethrow_exception(permission_error_ ? permission_error_ : failure);
    if (unknown_file_)
      return open_in_file(*unknown_file_, FileKind::unknown, unknown_file_path_, call_);
    return {store};
  }

 private:
  std::optional<Node> try_file(const Candidate& candidate, bool has_extension) {
    std::optional<PinnedFile> file;
    try {
      file = file_at(candidate, call_);
    } catch (const Error& error) {
      // A guess may fail in any way, since servers differ in how they answer for a folder.
      const ErrorKind kind = error.kind();
      if (kind == ErrorKind::interrupted || (has_extension && kind != ErrorKind::permission)) throw;
      if (has_extension && candidate.path.empty()) permission_error_ = std::current_exception();
    }
    if (!file) return std::nullopt;
    const FileKind kind = detect_file_kind(*file, call_);
    if (kind != FileKind::unknown) return open_in_file(*file, kind, candidate.path, call_);
    // For a folder, a server may send a page and a bucket an empty object.
    const std::string_view start = trim(as_text(file->start()));
    const bool folder = start.empty() || start.starts_with('<');
    const bool is_location = candidate.path.empty();
    const bool likely_file = is_location ? has_extension || !folder : has_extension && !folder;
    if (!unknown_file_ && likely_file) {
      unknown_file_ = std::move(file);
      unknown_file_path_ = candidate.path;
    }
    return std::nullopt;
  }

  const std::vector<Candidate> candidates_;
  Call& call_;
  std::exception_ptr permission_error_;
  // The first file of unknown format that was found, and the path inside it. It is the last resort.
  std::optional<PinnedFile> unknown_file_;
  std::string unknown_file_path_;
};

}  // namespace

bool has_container_extension(std::string_view name) {
  return std::ranges::any_of(kContainerExtensions,
                             [lower = lowercase(name)](auto end) { return lower.ends_with(end); });
}

std::string archive_extension(const std::string& url) {
  const auto parent = parent_of(url);
  for (const char* extension : {".zip", ".ozx"}) {
    if (parent && lowercase(parent->name).ends_with(extension)) return extension;
  }
  return "";
}

Node open_node(const Location& location, Call& call) {
  std::shared_ptr<Store> store = open_store(location);
  const auto folder = store->folder();
  if (!folder) return RemoteSearch(location, call).run(store);
  const auto found = os::status(*folder);
  if (found && found->type == os::FileType::folder) return open_folder(std::move(store), call);
  const auto candidate = local_file(location);
  const auto file = candidate ? file_at(*candidate, call) : std::nullopt;
  if (!candidate || !file) return {std::move(store)};
  return open_in_file(*file, detect_file_kind(*file, call), candidate->path, call);
}

void refuse_inside_file(const Location& location, Call& call) {
  const std::shared_ptr<Store> store = open_store(location);
  const auto refuse = [&](const Candidate& candidate) {
    fail(ErrorKind::permission,
         "{}: lies inside the file {}, to which nothing can be added. Choose a place outside it.",
         store->name(), open_store(candidate.location)->name());
  };
  if (store->folder()) {
    if (const auto candidate = local_file(location); candidate && !candidate->path.empty())
      refuse(*candidate);
    return;
  }
  for (const Candidate& candidate : candidates_for(location)) {
    if (candidate.path.empty() || !has_container_extension(candidate.parent.name)) continue;
    std::optional<PinnedFile> file;
    try {
      file = file_at(candidate, call);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::permission) throw;
    }
    if (file && detect_file_kind(*file, call) != FileKind::unknown) refuse(candidate);
  }
}

}  // namespace headrace
