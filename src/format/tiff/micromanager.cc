#include "format/tiff/micromanager.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/input_limits.h"
#include "base/json.h"
#include "base/utf8.h"
#include "format/tiff/descriptions.h"
#include "format/tiff/file_set.h"

namespace headrace::tiff {
namespace {

constexpr Tag kPlaneMetadata{51123};

// After TIFF's own header come pairs of 32-bit numbers: a magic number, and an offset or a size.
struct HeaderEntry {
  std::uint64_t offset;
  std::uint64_t magic;
};
constexpr HeaderEntry kIndexMapEntry = {8, 54773648};
constexpr HeaderEntry kSummaryEntry = {32, 2355492};
constexpr std::array<HeaderEntry, 2> kNdTiffEntries = {{{8, 483729}, {24, 483729}}};
constexpr std::uint64_t kIndexMapMagic = 3453623;
// The summary is the first member of metadata.txt, and the notes on all planes follow it.
constexpr std::uint64_t kMaxSummaryFileStart = 1 * kMiB;

std::optional<std::uint64_t> header_value(File& file, const HeaderEntry& entry) {
  if (file.pinned_file().size() < entry.offset + 8 ||
      file.number_at(entry.offset, 4) != entry.magic) {
    return std::nullopt;
  }
  return file.number_at(entry.offset + 4, 4);
}

// Parses the JSON object with which `text` starts, whatever follows it.
Json leading_object(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  std::size_t at = 0;
  for (; at < text.size() && (at == 0 || depth > 0); ++at) {
    if (text[at] == '"') quoted = !quoted;
    if (!quoted && text[at] == '{') ++depth;
    if (!quoted && text[at] == '}') --depth;
    if (text[at] == '\\') ++at;
  }
  return parse_json(utf8_or_latin1(text.substr(0, at)));
}

Json plane_notes(File& file, const Directory& directory) {
  const Field* const field = directory.find(kPlaneMetadata);
  const std::string text = field == nullptr ? "" : file.text(*field);
  return text.starts_with('{') ? leading_object(text) : Json();
}

// Some versions write numbers as text.
std::optional<double> number_in(const Json* value) {
  if (value == nullptr) return std::nullopt;
  if (value->is_string()) return parse_number(value->get<std::string>());
  return value->is_number() ? std::optional(value->get<double>()) : std::nullopt;
}

std::string text_in(const Json* value) {
  return value != nullptr && value->is_string() ? value->get<std::string>() : "";
}

// The member if it is a list or an object, and otherwise an empty one.
const Json& items_in(const Json& object, std::string_view key) {
  static const Json kNone;
  const Json* const items = find_member(object, key);
  return items != nullptr && items->is_structured() ? *items : kNone;
}

void add_step(const Json& notes, std::string_view key, std::string_view axes, const char* unit,
              Annotation& annotation) {
  const double step = std::abs(number_in(find_member(notes, key)).value_or(0));
  for (const char axis : axes) {
    if (step > 0) annotation.steps[axis] = {step, unit};
  }
}

// Reads an entry of the list of stage positions, in the form of version 1.4 or 2.0.
Annotation stage_position(const Json& entry) {
  Annotation annotation = {.name = text_in(find_member(entry, "Label"))};
  const auto add_device = [&](const Json& place) {
    if (!place.is_array() || place.size() != 2) return;
    const std::optional<double> x = number_in(&place[0]);
    const std::optional<double> y = number_in(&place[1]);
    if (x && y) annotation.origins = {{'X', {*x, "um"}}, {'Y', {*y, "um"}}};
  };
  for (const Json& place : items_in(entry, "DeviceCoordinatesUm")) add_device(place);
  for (const Json& device : items_in(entry, "DevicePositions")) {
    add_device(items_in(device, "Position_um"));
  }
  return annotation;
}

MicroManagerSummary parse_summary(const Json& notes) {
  MicroManagerSummary summary;
  Annotation& common = summary.common;
  add_step(notes, "PixelSize_um", "YX", "um", common);
  add_step(notes, "z-step_um", "Z", "um", common);
  add_step(notes, "Interval_ms", "T", "ms", common);
  for (const Json& name : items_in(notes, "ChNames")) common.channels.push_back({text_in(&name)});
  auto channel = common.channels.begin();
  for (const Json& argb : items_in(notes, "ChColors")) {
    if (channel == common.channels.end() || !argb.is_number_integer()) break;
    channel++->color = hex_color(argb.get<std::uint64_t>());
  }
  for (const char* const key : {"StagePositions", "InitialPositionList"}) {
    if (!summary.positions.empty()) break;
    for (const Json& entry : items_in(notes, key)) {
      summary.positions.push_back(stage_position(entry));
    }
  }
  return summary;
}

struct IndexEntry {
  std::array<std::int64_t, 3> place;  // The frame, the slice and the channel.
  std::int64_t position;
  std::uint64_t directory;
};

std::vector<IndexEntry> read_index_map(File& file) {
  if (!has_index_map(file)) return {};
  std::uint64_t offset = header_value(file, kIndexMapEntry).value_or(0) + 4;
  const std::uint64_t count = std::min<std::uint64_t>(file.number_at(offset, 4), kMaxPages);
  const auto next = [&] { return static_cast<std::int64_t>(file.number_at(offset += 4, 4)); };
  std::vector<IndexEntry> entries;
  while (entries.size() < count) {
    const auto [channel, slice, frame, position, directory] =
        std::array{next(), next(), next(), next(), next()};
    // The map is made for the planned number of planes, and stays zero where they were not taken.
    if (directory == 0) break;
    entries.push_back({{frame, slice, channel}, position, static_cast<std::uint64_t>(directory)});
  }
  return entries;
}

Pages indexed_pages(File& file) {
  Pages pages = {file.pinned_file()};
  for (const IndexEntry& entry : read_index_map(file)) pages.directories.push_back(entry.directory);
  return pages;
}

// Returns the keys of the acquisition's other files, whose names agree up to "_MMStack".
std::vector<std::string> acquisition_files(const File& file) {
  constexpr std::string_view kInfix = "_MMStack";
  const std::string& own = file.pinned_file().key();
  const std::size_t infix = own.rfind(kInfix);
  std::vector<std::string> keys;
  if (infix == std::string::npos) return keys;
  const auto on_entry = [&](const Entry& entry) {
    if (entry.key != own && entry.key.starts_with(own.substr(0, infix + kInfix.size())) &&
        entry.key.ends_with(".tif") && !entry.is_folder) {
      keys.emplace_back(entry.key);
    }
    return true;
  };
  static_cast<void>(file.pinned_file().store()->list({.prefix = folder_of(own), .recursive = false},
                                                     on_entry, file.call()));
  std::ranges::sort(keys);
  return keys;
}

struct StoredPlane {
  std::int64_t file;  // As in Run, but an index into the keys of the whole acquisition.
  std::int64_t page;
  std::uint64_t directory;
};
using PlanesByPlace = std::map<std::array<std::int64_t, 3>, StoredPlane>;

Series series_of_position(File& file, const PlanesByPlace& planes, const Axes& axes,
                          const std::vector<std::string>& keys) {
  const StoredPlane& sample = planes.begin()->second;
  std::optional<File> other;
  if (sample.file != Run::kPrimaryFile) {
    other.emplace(open_required(file.pinned_file().store(), keys[sample.file], file.call()),
                  File::Role::secondary, file.call());
  }
  File& holder = other ? *other : file;
  Series series =
      stack(read_page(holder, holder.directory(sample.directory)), axes, {file.pinned_file()});
  if (other) series.file_of_first = other->pinned_file();
  series.find_pages = indexed_pages;
  series.runs.clear();
  std::map<std::int64_t, std::int64_t> numbers;
  for (const auto& [place, stored] : planes) {
    Run run = {(place[0] * axes.shape[1] + place[1]) * axes.shape[2] + place[2], 1};
    if (stored.file == Run::kPrimaryFile) {
      run.page = series.pages.count();
      series.pages.directories.push_back(stored.directory);
    } else {
      const auto [entry, is_new] = numbers.emplace(stored.file, numbers.size());
      if (is_new) series.other_files.push_back(keys[stored.file]);
      run.file = entry->second;
      run.page = stored.page;
    }
    series.runs.push_back(run);
  }
  warn_of_missing_planes(file, series, count_planes(axes.shape));
  return series;
}

}  // namespace

Annotation MicroManagerSummary::for_position(std::int64_t index) const {
  Annotation annotation = index < std::ssize(positions) ? positions[index] : Annotation();
  annotation.steps = common.steps;
  annotation.channels = common.channels;
  return annotation;
}

MicroManagerSummary read_summary(File& file, const Directory& first) {
  const std::optional<std::uint64_t> size = header_value(file, kSummaryEntry);
  if (!size) return parse_summary(items_in(plane_notes(file, first), "Summary"));
  std::string text(std::min<std::uint64_t>({*size, file.pinned_file().size(), kMaxMetadataSize}),
                   0);
  file.read(kSummaryEntry.offset + 8, std::as_writable_bytes(std::span(text)));
  return parse_summary(leading_object(text));
}

MicroManagerSummary read_summary(const std::shared_ptr<Store>& folder, Call& call) {
  const std::optional<PinnedFile> file = PinnedFile::open(folder, "metadata.txt", call);
  if (!file || file->size() == 0) return {};
  std::string text(std::min(file->size(), kMaxSummaryFileStart), 0);
  file->object(call)->read(0, std::as_writable_bytes(std::span(text)), call);
  const std::size_t start = text.find('{', text.find("\"Summary\""));
  if (start == std::string::npos) return {};
  try {
    return parse_summary(leading_object(std::string_view(text).substr(start)));
  } catch (const Error& error) {
    call.warn(fmt::format("{}: is ignored: {}", file->name(), error.what()));
    return {};
  }
}

Annotation read_plane_metadata(File& file, const Directory& directory) {
  const Json notes = plane_notes(file, directory);
  Annotation annotation = {.name = text_in(find_member(notes, "PositionName"))};
  add_step(notes, "PixelSizeUm", "YX", "um", annotation);
  for (const char axis : {'Z', 'Y', 'X'}) {
    if (const auto origin = number_in(find_member(notes, axis + std::string("PositionUm")))) {
      annotation.origins[axis] = {*origin, "um"};
    }
  }
  if (const std::string name = text_in(find_member(notes, "Channel")); !name.empty()) {
    annotation.channels = {{name}};
  }
  return annotation;
}

bool has_index_map(File& file) {
  const std::optional<std::uint64_t> offset = header_value(file, kIndexMapEntry);
  return offset && *offset + 8 <= file.pinned_file().size() &&
         file.number_at(*offset, 4) == kIndexMapMagic && !is_ndtiff(file);
}

std::optional<FoundSeries> read_index_maps(File& file, const SeriesRequest& request) {
  const std::vector<IndexEntry> own = read_index_map(file);
  if (own.empty()) return std::nullopt;
  std::map<std::int64_t, PlanesByPlace> positions;
  std::set<std::int64_t> held;
  Axes axes = {{1, 1, 1}, "TZC"};
  const auto add = [&](const std::vector<IndexEntry>& entries, std::int64_t number) {
    for (std::int64_t page = 0; page < std::ssize(entries); ++page) {
      const auto& [place, position, directory] = entries[page];
      // A plane that was taken again replaces the earlier one.
      positions[position][place] = {number, page, directory};
      if (number == Run::kPrimaryFile || !request.folder.empty()) held.insert(position);
      for (std::size_t axis = 0; axis < 3; ++axis) {
        axes.shape[axis] = std::max(axes.shape[axis], place[axis] + 1);
      }
    }
  };
  add(own, Run::kPrimaryFile);
  const std::vector<std::string> keys = acquisition_files(file);
  for (std::int64_t number = 0; number < std::ssize(keys); ++number) {
    file.call().check();
    File other(open_required(file.pinned_file().store(), keys[number], file.call()),
               File::Role::secondary, file.call());
    add(read_index_map(other), number);
  }
  if (count_planes(axes.shape) > kMaxPages) {
    return ignore_description(file, "index map", "it has too many planes");
  }
  FoundSeries found = {
      .images = {}, .held = {held.begin(), held.end()}, .other_files = {keys.begin(), keys.end()}};
  for (const auto& [position, planes] : positions) {
    found.images.push_back(position);
    if (!request.wants(position, found.held.front())) continue;
    found.series.emplace_back(series_of_position(file, planes, axes, keys)).index = position;
  }
  return found;
}

bool is_ndtiff(File& file) {
  const auto is_present = [&](const HeaderEntry& entry) {
    return header_value(file, entry).has_value();
  };
  return file.pinned_file().key().find("NDTiffStack") != std::string::npos ||
         std::ranges::any_of(kNdTiffEntries, is_present);
}

}  // namespace headrace::tiff
