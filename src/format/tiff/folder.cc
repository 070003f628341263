// Finds what a folder of TIFF files holds. Unless they are one dataset, view/tiff_folder.cc stacks
// them.
#include <algorithm>

#include "base/strings.h"
#include "format/tiff/file_names.h"
#include "format/tiff/file_set.h"
#include "format/tiff/micromanager.h"
#include "format/tiff/series_array.h"
#include "format/tiff/tiff.h"

namespace headrace {
namespace tiff {
namespace {

[[noreturn]] void refuse_ndtiff(const Store& folder) {
  fail(ErrorKind::unsupported, "{}: {}", folder.name(), kNdTiffRefusal);
}

// Returns the keys of the TIFF files at the store's root, sorted by their numbers. Empty if the
// store cannot list, or is the destination of a copy.
std::vector<std::string> list_tiffs(Store& folder, Call& call) {
  std::vector<std::string> keys;
  bool has_ndtiff_index = false;
  const auto on_entry = [&](const Entry& entry) {
    if (entry.key.starts_with(".headrace")) {
      keys.clear();
      return false;
    }
    has_ndtiff_index = has_ndtiff_index || entry.key == "NDTiff.index";
    const std::string lower = lowercase(entry.key);
    if (entry.is_folder || lower.starts_with('.') ||
        !(lower.ends_with(".tif") || lower.ends_with(".tiff"))) {
      return true;
    }
    if (std::ssize(keys) == kMaxPages) {
      fail(ErrorKind::unsupported, "{}: has more than {} TIFF files", folder.name(), kMaxPages);
    }
    keys.emplace_back(entry.key);
    return true;
  };
  if (!folder.list({.recursive = false}, on_entry, call)) return {};
  if (has_ndtiff_index && !keys.empty()) refuse_ndtiff(folder);
  sort_file_names(keys);
  return keys;
}

}  // namespace
}  // namespace tiff

Node read_tiff_folder(const std::shared_ptr<Store>& folder, Call& call) {
  using namespace tiff;
  std::vector<std::string> keys = list_tiffs(*folder, call);
  if (keys.empty()) return {folder};
  File file(open_required(folder, keys.front(), call), File::Role::primary, call);
  if (is_ndtiff(file)) refuse_ndtiff(*folder);
  FoundSeries found = read_series(file, {.folder = keys});
  if (found.series.empty()) file.refuse(ErrorKind::damaged, "has no image");
  if (found.other_files.empty()) {
    ImageSet images = {image_reader(file, {keys.front()}), found.images, found.images,
                       found.series.front().index};
    if (found.images.size() > 1) {
      images.omissions.push_back(
          first_of_several(file, found, "Copy the folder with --series to choose one, or all."));
    }
    return {
        .store = folder,
        .tiff_folder = std::make_shared<TiffFolder>(TiffFolder{
            std::move(keys), std::move(images), attributes_of(read_summary(folder, call).common)})};
  }
  const auto unused = std::count_if(keys.begin() + 1, keys.end(), [&](const std::string& key) {
    return !found.other_files.contains(key);
  });
  if (unused > 0) {
    file.warn(
        fmt::format("its dataset is read, of which {} of the folder's {} TIFF files are no part",
                    unused, keys.size()));
  }
  return {folder, array_of_first(file, std::move(found), std::move(keys))};
}

Metadata read_tiff_in_folder(const PinnedFile& pinned_file, std::int64_t series, Call& call) {
  using namespace tiff;
  File file(pinned_file, File::Role::secondary, call);
  FoundSeries found = read_series(file, {{series}});
  if (found.series.empty()) {
    file.refuse(ErrorKind::damaged, "has no series {}, unlike the folder's first file", series);
  }
  if (!found.other_files.empty()) {
    file.refuse(ErrorKind::damaged,
                "is part of an OME-TIFF dataset that the folder's first file is not");
  }
  return array_of(file, std::move(found.series.front()));
}

}  // namespace headrace
