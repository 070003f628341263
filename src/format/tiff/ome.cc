// Makes a series from OME-XML, and checks it against the pages of the files.
#include <algorithm>

#include "base/input_limits.h"
#include "base/strings.h"
#include "format/tiff/descriptions.h"
#include "format/tiff/file_set.h"
#include "format/tiff/ome_xml.h"

namespace headrace::tiff {
namespace {

constexpr std::string_view kOme = "OME-XML";

std::string_view folder_of(std::string_view key) { return key.substr(0, key.rfind('/') + 1); }

// Returns the key of a file that the OME-XML names. Throws if the name leads outside the folder.
std::string sibling_key(const File& file, std::string_view name) {
  if (name.empty())
    file.refuse(ErrorKind::damaged, "its OME-XML needs a file that it does not name");
  while (name.starts_with("./")) name.remove_prefix(2);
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

// Reads a page of the image, from this file if it has one.
Page first_page(File& file, const OmeImage& image) {
  const auto own =
      std::ranges::find_if(image.data, [](const TiffData& data) { return !data.file; });
  if (own != image.data.end()) return page_of(file, own->page);
  const TiffData& data = image.data.front();
  File other(open_required(file.pinned_file().store(), sibling_key(file, *data.file), file.call()),
             File::Role::secondary, file.call());
  return page_of(other, data.page);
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
bool normalize_runs(const File& file, std::int64_t planes, Series& series) {
  std::vector<Run> runs;
  bool excess = false;
  for (auto at = series.runs.begin(); at != series.runs.end(); ++at) {
    Run run = *at;
    const bool own = run.file == Run::kPrimaryFile;
    if (run.count == 0) {
      const auto next = std::ranges::upper_bound(series.runs, run.plane, {}, &Run::plane);
      run.count = (next == series.runs.end() ? planes : next->plane) - run.plane;
      if (own) run.count = std::min(run.count, series.pages.count());
    }
    excess = excess || run.count > planes - run.plane;
    run.count = std::min(run.count, planes - run.plane);
    if (own && run.page + run.count > series.pages.count()) {
      refuse_missing_page(file.pinned_file(), series.pages.count(), run.page + run.count - 1);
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
  std::int64_t missing = planes;
  for (const Run& run : series.runs) missing -= run.count;
  if (excess) file.warn("its OME-XML lists more planes than the image has, which are ignored");
  if (missing > 0) {
    file.warn(fmt::format("{} of its {} planes are not stored, and read as zero", missing, planes));
  }
  return true;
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

std::optional<Series> series_of(File& file, OmeImage image) {
  if (image.data.empty()) return ignore_description(file, kOme, "the image has no planes");
  const Page first = first_page(file, image);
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
  Series series = stack(first, with_modulos(file, image), {file.pinned_file(), file.pages()});
  collect_runs(file, image, series);
  if (series.runs.empty() || !normalize_runs(file, planes, series)) {
    return ignore_description(file, kOme, "its TiffData contradict the image or each other");
  }
  check_type(file, image.type, first.type);
  series.spacings = std::move(image.spacings);
  return series;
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
      return parse_ome(xml, request.index, self);
    } catch (const Error& error) {
      return ignore_description(file, kOme, error.what());
    }
  };
  std::optional<OmeDocument> document = parse();
  if (document && document->metadata_file && request.whole_dataset) {
    xml = fetched = fetch_xml(file, *document->metadata_file);
    self.uuid = document->uuid;
    document = parse();
  }
  if (!document) return std::nullopt;
  if (document->metadata_file) {
    file.warn(
        "is part of an OME-TIFF dataset, and only its own pages are read. Name its folder to "
        "read the whole.");
    return std::nullopt;
  }
  if (!document->image) return FoundSeries{std::nullopt, document->images};
  std::optional<Series> series = series_of(file, std::move(*document->image));
  if (!series) return std::nullopt;
  series->spans_files = document->spans_files;
  series->description = xml;
  return FoundSeries{std::move(series), document->images};
}

}  // namespace headrace::tiff
