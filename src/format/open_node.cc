#include "format/open_node.h"

#include <algorithm>
#include <array>
#include <exception>

#include "base/fail.h"
#include "base/os/os.h"
#include "base/strings.h"
#include "format/open_file.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// How many of a remote location's last path components are tried as files when their names do not
// suggest one. Each try costs a request.
constexpr std::size_t kDeepestGuess = 3;

constexpr std::array kFileEndings = {".zip", ".ozx", ".npz", ".npy",  ".nc",  ".nc3",  ".nc4",
                                     ".cdf", ".h5",  ".hdf", ".hdf5", ".he5", ".h5ad", ".ims",
                                     ".mat", ".nwb", ".tif", ".tiff", ".btf", ".tf8"};

// A location that may be a file, and the path from there to the location being opened.
struct Place {
  Location location;
  Parent parent;
  std::string path;
};

// Returns the location itself, then each of its ancestors.
std::vector<Place> places_of(Location location) {
  std::vector<Place> places;
  std::string path;
  while (auto parent = parent_of(location)) {
    places.push_back({location, *parent, path});
    path = path.empty() ? parent->name : fmt::format("{}/{}", parent->name, path);
    location = parent->location;
  }
  return places;
}

std::optional<PinnedFile> file_at(const Place& place, Call& call) {
  // A URL may spell a slash as %2F, which a key cannot.
  if (place.parent.name.find('/') != std::string::npos) {
    return PinnedFile::open(open_store(place.location), "", call);
  }
  return PinnedFile::open(open_store(place.parent.location), place.parent.name, call);
}

// Returns the location or its nearest ancestor that exists, unless that is a folder.
std::optional<Place> local_file(const Location& location) {
  for (const Place& place : places_of(location)) {
    const auto found = os::status(anchored(place.location).url);
    if (found) return found->type == os::FileType::folder ? std::nullopt : std::optional(place);
  }
  return std::nullopt;
}

// Opens a location in a store without real folders, which cannot tell us which part of the path is
// a file. It tries, in order: the parts with a known extension, Zarr or N5 at the location itself,
// and a few of the other parts. An error that may only mean "not here" is reported only if every
// try fails.
class Search {
 public:
  Search(const Location& location, Call& call) : places_(places_of(location)), call_(call) {}

  Node run(const std::shared_ptr<Store>& store) {
    for (const Place& place : places_) {
      if (!has_file_ending(place.parent.name)) continue;
      if (auto node = try_file(place, true)) return std::move(*node);
    }
    std::exception_ptr failure;
    try {
      if (Node node = open_folder(store, call_); node.exists()) return node;
    } catch (const Error& error) {
      // A server may deny what it does not have, or send the file whatever follows its name.
      if (error.kind() != ErrorKind::permission && error.kind() != ErrorKind::damaged) throw;
      failure = std::current_exception();
    }
    for (const Place& place : std::span(places_).first(std::min(places_.size(), kDeepestGuess))) {
      if (has_file_ending(place.parent.name)) continue;
      if (auto node = try_file(place, false)) return std::move(*node);
    }
    if (failure) std::rethrow_exception(denial_ ? denial_ : failure);
    if (odd_file_) return open_in_file(*odd_file_, FileKind::unknown, odd_path_, call_);
    return {store};
  }

 private:
  std::optional<Node> try_file(const Place& place, bool suggested) {
    std::optional<PinnedFile> file;
    try {
      file = file_at(place, call_);
    } catch (const Error& error) {
      // A guess may fail in any way, since servers differ in how they answer for a folder.
      const ErrorKind kind = error.kind();
      if (kind == ErrorKind::interrupted || (suggested && kind != ErrorKind::permission)) throw;
      if (suggested && place.path.empty()) denial_ = std::current_exception();
    }
    if (!file) return std::nullopt;
    const FileKind kind = kind_of(*file, call_);
    if (kind != FileKind::unknown) return open_in_file(*file, kind, place.path, call_);
    // For a folder, a server may send a page and a bucket an empty object.
    const std::string_view start = trim(as_text(file->start()));
    const bool folder = start.empty() || start.starts_with('<');
    if (!odd_file_ && (place.path.empty() ? suggested || !folder : suggested && !folder)) {
      odd_file_ = std::move(file);
      odd_path_ = place.path;
    }
    return std::nullopt;
  }

  const std::vector<Place> places_;
  Call& call_;
  std::exception_ptr denial_;
  // The first file of unknown format that was found, and the path inside it. It is the last resort.
  std::optional<PinnedFile> odd_file_;
  std::string odd_path_;
};

}  // namespace

bool has_file_ending(std::string_view name) {
  return std::ranges::any_of(kFileEndings,
                             [lower = lowercase(name)](auto end) { return lower.ends_with(end); });
}

Node open_node(const Location& location, Call& call) {
  std::shared_ptr<Store> store = open_store(location);
  const auto folder = store->folder();
  if (!folder) return Search(location, call).run(store);
  const auto found = os::status(*folder);
  if (found && found->type == os::FileType::folder) return open_folder(std::move(store), call);
  const auto place = local_file(location);
  const auto file = place ? file_at(*place, call) : std::nullopt;
  if (!place || !file) return {std::move(store)};
  return open_in_file(*file, kind_of(*file, call), place->path, call);
}

void refuse_inside_file(const Location& location, Call& call) {
  const std::shared_ptr<Store> store = open_store(location);
  const auto refuse = [&](const Place& place) {
    fail(ErrorKind::permission,
         "{}: lies inside the file {}, to which nothing can be added. Choose a place outside it.",
         store->name(), open_store(place.location)->name());
  };
  if (store->folder()) {
    if (const auto place = local_file(location); place && !place->path.empty()) refuse(*place);
    return;
  }
  for (const Place& place : places_of(location)) {
    if (place.path.empty() || !has_file_ending(place.parent.name)) continue;
    std::optional<PinnedFile> file;
    try {
      file = file_at(place, call);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::permission) throw;
    }
    if (file && kind_of(*file, call) != FileKind::unknown) refuse(place);
  }
}

}  // namespace headrace
