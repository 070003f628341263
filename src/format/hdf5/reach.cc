#include "format/hdf5/reach.h"

#include <array>
#include <map>

#include "base/fail.h"
#include "format/hdf5/filters.h"
#include "format/hdf5/links.h"

namespace headrace::hdf5 {
namespace {

// Bounds the recursion, since virtual datasets can form a cycle.
constexpr int kDeepestSources = 8;

std::size_t chunk_size(hid_t dataset, hid_t creation) {
  std::array<hsize_t, H5S_MAX_RANK> chunk = {};
  const int rank = checked(H5Pget_chunk(creation, H5S_MAX_RANK, chunk.data()));
  auto size = static_cast<double>(H5Tget_size(Handle(H5Dget_type(dataset))));
  for (int axis = 0; axis < rank; ++axis) size *= static_cast<double>(chunk[axis]);
  return static_cast<std::size_t>(std::min(size, 0x1p50));
}

// Unescapes the name of a virtual dataset's source, in which %% is a percent sign. It throws for
// %b, which stands for a number.
std::string literal_name(std::string name) {
  for (std::size_t at = 0; (at = name.find('%', at)) != std::string::npos; name.erase(at++, 1)) {
    if (name[at + 1] == '%') continue;
    fail(ErrorKind::unsupported,
         "is a virtual dataset with numbered sources ('{:.80}'), which is not supported", name);
  }
  return name;
}

std::size_t check_sources(hid_t dataset, int depth,
                          std::map<std::string, std::size_t>& checked_already) {
  const Handle creation(H5Dget_create_plist(dataset));
  require_within_file(creation);
  require_in_library(read_filters(creation, {}));
  const H5D_layout_t layout = checked(H5Pget_layout(creation));
  if (layout != H5D_VIRTUAL) return layout == H5D_CHUNKED ? chunk_size(dataset, creation) : 0;
  if (depth > kDeepestSources) {
    fail(ErrorKind::unsupported,
         "is a virtual dataset whose sources go round in a circle, or more than {} deep",
         kDeepestSources);
  }
  const Handle root = follow(dataset, "/");
  std::size_t count = 0;
  std::size_t largest = 0;
  checked(H5Pget_virtual_count(creation, &count));
  for (std::size_t i = 0; i < count; ++i) {
    const auto text = [&](auto get) {
      return get_string([&](char* to, std::size_t size) { return get(creation, i, to, size); });
    };
    if (const std::string file = text(H5Pget_virtual_filename); file != ".") {
      fail(ErrorKind::unsupported,
           "is a virtual dataset with values in other files, which are not followed. Open "
           "'{:.200}' itself.",
           file);
    }
    const std::string name = literal_name(text(H5Pget_virtual_dsetname));
    if (!checked_already.contains(name)) {
      const Handle source = follow(root, name);
      if (source.empty() || !is_dataset(source)) {
        fail(ErrorKind::damaged, "is a virtual dataset whose source '{:.200}' is missing", name);
      }
      checked_already.emplace(name, check_sources(source, depth + 1, checked_already));
    }
    largest = std::max(largest, checked_already[name]);
  }
  return largest;
}

}  // namespace

// Throws ErrorKind::unsupported if the dataset's values lie in other files.
void require_within_file(hid_t creation) {
  if (checked(H5Pget_external_count(creation)) == 0) return;
  std::array<char, 200> name = {};
  checked(H5Pget_external(creation, 0, name.size() - 1, name.data(), nullptr, nullptr));
  fail(ErrorKind::unsupported,
       "has external storage in '{}', and other files are not followed. h5repack can bring it "
       "inside.",
       name.data());
}

// Throws unless every source of a virtual dataset exists, lies in this file and is readable,
// because libhdf5 silently reads any other as fill. Returns the size of the sources' largest chunk.
std::size_t check_virtual_sources(hid_t dataset) {
  std::map<std::string, std::size_t> checked_already;
  return check_sources(dataset, 0, checked_already);
}

}  // namespace headrace::hdf5
