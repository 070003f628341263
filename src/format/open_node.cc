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

// How far above a remote location a file is looked for, if no name on the way gives it away.
constexpr std::size_t kDeepestGuess = 3;

constexpr std::array kFileEndings = {".zip", ".ozx", ".npz", ".npy",  ".nc",  ".nc3",  ".nc4",
                                     ".cdf", ".h5",  ".hdf", ".hdf5", ".he5", ".h5ad", ".ims",
                                     ".mat", ".nwb", ".tif", ".tiff", ".btf", ".tf8"};

// Something that may be a file, and the path from there to a location.
struct Place {
  Location location;
  Parent parent;
  std::string path;
};

// The location itself, then all above it.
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

// The nearest place that exists, unless that is a folder.
std::optional<Place> local_file(const Location& location) {
  for (const Place& place : places_of(location)) {
    const auto found = os::status(anchored(place.location).url);
    if (found) return found->type == os::FileType::folder ? std::nullopt : std::optional(place);
  }
  return std::nullopt;
}

// A store without folders cannot say what is a file. So the names that suggest one are tried before
// Zarr and N5, and a few others after; what goes wrong on the way counts only if all fail.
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
      // A guess may meet any refusal, since servers differ in what they say of a folder.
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
