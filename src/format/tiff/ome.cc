// Makes a series from OME-XML, and checks it against the pages of the files.
#include <algorithm>

#include "base/input_limits.h"
#include "base/strings.h"
#include "format/tiff/descriptions.h"
#include "format/tiff/file_set.h"
#include "format/tiff/micromanager.h"
#include "format/tiff/ome_xml.h"

namespace headrace::tiff {
namespace {

constexpr std::string_view kOme = "OME-XML";

// Returns the key of a file that the OME-XML names. Throws if the name leads outside the folder.
std::string sibling_key(const File& file, std::string_view name) {
  if (name.empty())
    file.refuse(ErrorKind::damaged, "its OME-XML needs a file that it does not name");
  const auto leads_down = [](std::string_view part) {
    return !part.empty() && part != "." && part != "..";
  };
  const auto is_forbidden = [](unsigned char letter) { return letter < ' ' || letter == '\\'; };
  if (name.size() > 4 * kKiB || std::ranges::any_of(name, is_forbidden) ||
      !std::ranges::all_of(split(name, '/'), leads_down) || name.find(':') == 1) {
    file.refuse(ErrorKind::damaged,
                "its OME-XML names the file '{:.200}', which is outside its folder", name);
  }
  return fmt::format("{}{}", folder_of(file.pinned_file().key()), name);
}

// Reads the OME-XML from a companion file, or from the dataset's first TIFF file.
std::string fetch_xml(const File& file, std::string_view name) {
  Call& call = file.call();
  const PinnedFile other = open_required(file.pinned_file().store(), sibling_key(file, name), call);
  if (as_text(other.start()).starts_with("II") || as_text(other.start()).starts_with("MM")) {
    File first_file(other, File::Role::secondary, call);
    std::vector<std::string> texts =
        first_file.descriptions(first_file.directory(first_file.pages(1).front()));
    return texts.empty() ? "" : std::move(texts.front());
  }
  if (other.size() > kMaxMetadataSize) {
    fail(ErrorKind::unsupported, "{}: is larger than {} MiB", other.name(),
         kMaxMetadataSize / kMiB);
  }
  std::string xml(other.size(), '\0');
  if (!xml.empty()) other.object(call)->read(0, std::as_writable_bytes(std::span(xml)), call);
  return xml;
}

Page page_of(File& file, std::int64_t number) {
  const std::vector<std::uint64_t>& offsets = file.pages(number + 1);
  if (number >= std::ssize(offsets))
    refuse_missing_page(file.pinned_file(), std::ssize(offsets), number);
  return read_page(file, file.directory(offsets[number]));
}

// Returns the file of a page of the image, which is this one if possible, and the page's number.
// `other` keeps a secondary file open, since the next image may be in it too.
std::pair<File&, std::int64_t> find_first_page(File& file, const OmeImage& image,
                                               std::optional<File>& other) {
  const auto own =
      std::ranges::find_if(image.data, [](const TiffData& data) { return !data.file; });
  if (own != image.data.end()) return {file, own->page};
  const std::string key = sibling_key(file, image.data.front().file.value_or(""));
  if (!other || other->pinned_file().key() != key) {
    other.emplace(open_required(file.pinned_file().store(), key, file.call()),
                  File::Role::secondary, file.call());
  }
  return {*other, image.data.front().page};
}

// Sets `runs` and `other_files` in `series`. A run whose length is not stated gets the count zero.
void collect_runs(const File& file, const OmeImage& image, Series& series) {
  std::map<std::string_view, std::int64_t> numbers;
  series.runs.clear();
  for (const TiffData& data : image.data) {
    Run run = {.count = data.count.value_or(0), .page = data.page};
    bool within = true;
    for (std::size_t axis = 0; axis < 3 && within; ++axis) {
      within = data.first[axis] < image.axes.shape[axis];
      run.plane = run.plane * image.axes.shape[axis] + data.first[axis];
    }
    if (!within) continue;
    if (data.file) {
      const auto [entry, is_new] = numbers.emplace(*data.file, numbers.size());
      if (is_new) series.other_files.push_back(sibling_key(file, *data.file));
      run.file = entry->second;
    }
    series.runs.push_back(run);
  }
  if (const std::size_t beyond = image.data.size() - series.runs.size(); beyond > 0) {
    file.warn(
        fmt::format("{} TiffData of its OME-XML lie beyond the image, and are ignored", beyond));
  }
  std::ranges::stable_sort(series.runs, {}, &Run::plane);
}

// Fills in the missing counts, and merges runs so that they are disjoint. Returns false if two of
// them assign different pages to one plane.
bool normalize_runs(File& file, std::int64_t planes, Series& series) {
  const std::int64_t stored = std::ssize(file.pages());
  std::vector<Run> runs;
  bool excess = false;
  for (auto at = series.runs.begin(); at != series.runs.end(); ++at) {
    Run run = *at;
    const bool own = run.file == Run::kPrimaryFile;
    if (run.count == 0) {
      const auto next = std::ranges::upper_bound(series.runs, run.plane, {}, &Run::plane);
      run.count = (next == series.runs.end() ? planes : next->plane) - run.plane;
      if (own) run.count = std::min(run.count, stored);
    }
    excess = excess || run.count > planes - run.plane;
    run.count = std::min(run.count, planes - run.plane);
    if (own && run.page + run.count > stored) {
      refuse_missing_page(file.pinned_file(), stored, run.page + run.count - 1);
    }
    Run* const last = runs.empty() ? nullptr : &runs.back();
    const bool touches = last != nullptr && run.plane <= last->plane + last->count;
    if (touches && last->file == run.file && run.plane - last->plane == run.page - last->page) {
      last->count = std::max(last->count, run.plane + run.count - last->plane);
    } else if (touches && run.plane < last->plane + last->count) {
      return false;
    } else {
      runs.push_back(run);
    }
  }
  series.runs = std::move(runs);
  if (excess) file.warn("its OME-XML lists more planes than the image has, which are ignored");
  warn_of_missing_planes(file, series, planes);
  return true;
}

// Lists only the pages that the series uses, since a file may have thousands of series.
void collect_pages(File& file, Series& series) {
  std::vector<std::uint64_t>& used = series.pages.directories;
  for (Run& run : series.runs) {
    if (run.file != Run::kPrimaryFile) continue;
    const auto first = file.pages().begin() + std::exchange(run.page, std::ssize(used));
    used.insert(used.end(), first, first + run.count);
  }
}

Axes with_modulos(const File& file, const OmeImage& image) {
  Axes axes;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const char letter = image.axes.letters[axis];
    const std::int64_t extent = image.axes.shape[axis];
    const auto modulo = std::ranges::find(image.modulos, letter, &Modulo::along);
    if (modulo != image.modulos.end() && modulo->extent > 0 && extent % modulo->extent == 0) {
      axes.add(letter, extent / modulo->extent);
      axes.add(modulo->letter, modulo->extent);
      continue;
    }
    if (modulo != image.modulos.end()) {
      ignore_description(file, fmt::format("ModuloAlong{}", letter), "it does not divide the axis");
    }
    axes.add(letter, extent);
  }
  return axes;
}

void check_type(const File& file, std::string_view stated, const DataType& type) {
  const std::map<std::string_view, std::string_view> names = {{"bit", "bool"},
                                                              {"float", "float32"},
                                                              {"double", "float64"},
                                                              {"complex", "complex64"},
                                                              {"double-complex", "complex128"}};
  if (stated.empty() || type.name() == (names.contains(stated) ? names.at(stated) : stated)) return;
  file.warn(
      fmt::format("its OME-XML has the type {:.40}, but its pages are read as the {} that they "
                  "say they are",
                  stated, type.name()));
}

std::optional<Series> series_of(File& file, OmeImage image, std::optional<File>& other) {
  if (!image.fault.empty()) return ignore_description(file, kOme, image.fault);
  if (image.data.empty()) return ignore_description(file, kOme, "the image has no planes");
  const auto [holder, number] = find_first_page(file, image, other);
  const Page first = page_of(holder, number);
  std::int64_t& channels = image.axes.shape[image.axes.letters.find('C')];
  if (first.pixels.extents != Extents{1, image.height, image.width} ||
      channels % first.pixels.samples != 0) {
    return ignore_description(
        file, kOme,
        fmt::format("it has {} x {} pixels in {} channels, and the pages have {}", image.height,
                    image.width, channels, describe(first)));
  }
  channels /= first.pixels.samples;
  const std::int64_t planes = count_planes(image.axes.shape);
  if (planes > kMaxPages) file.refuse(ErrorKind::unsupported, "has more than {} planes", kMaxPages);
  Series series = stack(first, with_modulos(file, image), {file.pinned_file()});
  if (&holder != &file) series.file_of_first = holder.pinned_file();
  collect_runs(file, image, series);
  if (series.runs.empty() || !normalize_runs(file, planes, series)) {
    return ignore_description(file, kOme, "its TiffData contradict the image or each other");
  }
  check_type(file, image.type, first.type);
  collect_pages(file, series);
  supplement(series, image.annotation);
  return series;
}

// Whether the image only accompanies a slide, whose scan is `first`.
bool is_associated_image(const OmeImage& image, const OmeImage& first) {
  constexpr std::array kNames = {"thumbnail", "label", "macro", "overview"};
  std::string name = lowercase(image.annotation.name);
  if (name.ends_with(" image")) name.resize(name.rfind(' '));
  return image.width != first.width && std::ranges::count(kNames, name) > 0;
}

// Lists the document's images and their files, without any series.
FoundSeries list_images(const File& file, const OmeDocument& document,
                        const SeriesRequest& request) {
  const std::set<std::string_view> in_folder(request.folder.begin(), request.folder.end());
  FoundSeries found = {.images = {}, .held = {}};
  for (std::int64_t index = 0; index < std::ssize(document.images); ++index) {
    const OmeImage& image = document.images[index];
    bool held = image.data.empty();
    for (const TiffData& data : image.data) {
      if (!data.file) {
        held = true;
        continue;
      }
      std::string key = fmt::format("{}{}", folder_of(file.pinned_file().key()), *data.file);
      // Subfolders are not listed, so a file in one is taken to exist.
      held = held || in_folder.contains(key) ||
             (!in_folder.empty() && key.find('/') != std::string::npos);
      found.other_files.insert(std::move(key));
    }
    if (is_associated_image(image, document.images.front())) continue;
    found.images.push_back(index);
    if (held) found.held.push_back(index);
  }
  if (found.held.empty()) found.held = found.images;
  return found;
}

}  // namespace

std::optional<FoundSeries> read_ome(File& file, Texts texts, const SeriesRequest& request) {
  if (texts.empty() || !trim(texts.front()).ends_with("OME>")) return std::nullopt;
  const std::string& key = file.pinned_file().key();
  OmeIdentity self = {key.substr(folder_of(key).size())};
  std::string fetched;
  std::string_view xml = texts.front();
  const auto parse = [&]() -> std::optional<OmeDocument> {
    try {
      return parse_ome(xml, self);
    } catch (const Error& error) {
      return ignore_description(file, kOme, error.what());
    }
  };
  std::optional<OmeDocument> document = parse();
  if (document && document->metadata_file && !request.folder.empty()) {
    xml = fetched = fetch_xml(file, *document->metadata_file);
    self.uuid = document->uuid;
    document = parse();
  }
  if (!document) return std::nullopt;
  if (document->metadata_file) {
    if (has_index_map(file)) return std::nullopt;
    file.warn(
        "is part of an OME-TIFF dataset, and only its own pages are read. Name its folder to "
        "read the whole.");
    return std::nullopt;
  }
  FoundSeries found = list_images(file, *document, request);
  std::optional<File> other;
  for (std::int64_t index = 0; index < std::ssize(document->images); ++index) {
    if (!request.wants(index, found.held.front())) continue;
    file.call().check();
    std::optional<Series> series = series_of(file, std::move(document->images[index]), other);
    if (!series && request.indices.size() > 1) {
      file.refuse(ErrorKind::damaged,
                  "its OME-XML does not fit the pages of image {}. Copy the other images one by "
                  "one, with --series.",
                  index);
    }
    if (!series) return std::nullopt;
    found.series.emplace_back(std::move(*series)).index = index;
  }
  found.ome_xml = xml;
  return found;
}

}  // namespace headrace::tiff
