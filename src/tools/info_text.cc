// Formats an Info as text and as JSON.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/json.h"
#include "base/strings.h"
#include "engine/journal/journal_record.h"
#include "format/fill_value.h"
#include "format/zarr/zarr_json.h"
#include "headrace/info.h"
#include "headrace/text.h"
#include "node/array_state.h"

namespace headrace {
namespace {

std::uint64_t uncompressed_size(const Array& array) {
  const Metadata& metadata = array.state().metadata;
  return static_cast<std::uint64_t>(metadata.grid.shape.product()) * metadata.type.size;
}

struct GroupTotals {
  std::uint64_t arrays = 0;
  std::uint64_t groups = 0;
  std::uint64_t size = 0;  // Uncompressed bytes, which saturate at 2^64 - 1.
};

GroupTotals totals_of(const Info& group) {
  GroupTotals totals;
  for (const Info& member : group.members) {
    totals.groups += member.group ? 1 : 0;
    totals.arrays += member.array ? 1 : 0;
    if (member.array)
      totals.size += std::min(uncompressed_size(*member.array), UINT64_MAX - totals.size);
  }
  return totals;
}

constexpr std::size_t kTreeColumns = 9;
// The columns from this one on hold numbers, and are aligned to the right.
constexpr std::size_t kFirstNumberColumn = 6;
// One long name or type must not push all the other rows apart.
constexpr std::size_t kMaxColumnWidth = 48;
// Further side files are only counted, so that they do not push the tree off the screen.
constexpr std::size_t kMaxFilesShown = 20;

// One line of the table. Only an array has cells after the first. The note follows the last cell.
struct TreeRow {
  std::array<std::string, kTreeColumns> cells = {};
  std::string note = {};
};

// Counts the code points of UTF-8 text.
std::size_t display_width(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string shape_with_names(const Array& array) {
  const DimensionNames dims = array.dims();
  std::vector<std::string> axes;
  for (const std::int64_t extent : array.shape()) {
    const std::string name = dims.empty() ? "" : dims[axes.size()].value_or("");
    axes.push_back(fmt::format("{}{}{}", name, name.empty() ? "" : "=", extent));
  }
  return fmt::format("({})", fmt::join(axes, ", "));
}

// Returns the member's error, or else its unfinished copy, or else its kind.
std::string note_for(const Info& member) {
  if (!member.fault.empty()) {
    std::string_view cause = member.fault;
    if (cause.starts_with(member.location + ": ")) cause.remove_prefix(member.location.size() + 2);
    if (cause.starts_with(member.location + '/')) cause.remove_prefix(member.location.size() + 1);
    return fmt::format("cannot be read: {}", cause);
  }
  if (member.unfinished.empty()) return member.kind;
  const UnfinishedCopy& copy = member.unfinished.front();
  return fmt::format("unfinished: a copy from {}, {}", copy.source,
                     describe_progress(copy.objects_done, copy.objects));
}

TreeRow row_for(const Info& member, const std::string& branch) {
  const std::string name = printable(member.path.substr(member.path.rfind('/') + 1));
  TreeRow row = {{branch + name + (member.group ? "/" : "")}, printable(note_for(member))};
  if (!member.array) return row;
  const Array& array = *member.array;
  const auto shards = array.shards();
  const std::uint64_t stored = member.stored_bytes.value_or(0);
  const double ratio = static_cast<double>(uncompressed_size(array)) /
                       static_cast<double>(std::max<std::uint64_t>(stored, 1));
  row.cells = {row.cells[0],
               printable(shape_with_names(array)),
               printable(array.type().name()),
               array.state().metadata.has_native_chunks ? format_shape(array.chunks()) : "",
               shards ? format_shape(*shards) : "",
               printable(array.codec()),
               format_size(uncompressed_size(array)),
               member.stored_bytes ? format_size(stored) : "",
               stored > 0 ? fmt::format("{:.2f}", ratio) : ""};
  return row;
}

// Visits the row of each member, whose name is prefixed with the branches of the tree.
void visit_rows(const std::vector<Info>& members, FunctionRef<void(const TreeRow&)> visit) {
  std::map<std::string_view, const Info*> last_child;
  for (const Info& member : members) last_child[path_above(member.path)] = &member;
  std::vector<bool> has_more_siblings;  // For each depth, whether more siblings follow.
  for (const Info& member : members) {
    has_more_siblings.resize(std::ranges::count(member.path, '/'));
    std::string branch;
    for (const bool more : has_more_siblings) branch += more ? "│  " : "   ";
    has_more_siblings.push_back(last_child[path_above(member.path)] != &member);
    visit(row_for(member, branch + (has_more_siblings.back() ? "├─ " : "└─ ")));
  }
}

// Formats a group's members and side files as an indented table. Each line starts with a line
// break, and is safe to print on a terminal.
std::string tree_text(const Info& group) {
  TreeRow heading = {{"", "shape", "type", "chunks", "shards", "codec", "size", "stored", "ratio"}};
  std::array<std::size_t, kTreeColumns> widths = {};
  // The rows are generated twice, to measure and to print, since there may be too many to hold.
  visit_rows(group.members, [&](const TreeRow& row) {
    for (std::size_t column = 0; column < kTreeColumns; ++column) {
      if (row.cells[column].empty()) continue;
      widths[column] = std::max({widths[column], heading.cells[column].size(),
                                 std::min(display_width(row.cells[column]), kMaxColumnWidth)});
    }
  });
  std::string text;
  const auto write = [&](const TreeRow& row) {
    text += '\n';
    const bool has_cells = !row.cells[1].empty();
    for (std::size_t column = 0; column < (has_cells ? kTreeColumns : 1); ++column) {
      if (widths[column] == 0) continue;
      const std::string& cell = row.cells[column];
      const std::string gap(widths[column] - std::min(widths[column], display_width(cell)), ' ');
      text += "  " + (column < kFirstNumberColumn ? cell + gap : gap + cell);
    }
    text += "  " + row.note;
    text.erase(text.find_last_not_of(' ') + 1);
  };
  if (widths[1] > 0) write(heading);
  visit_rows(group.members, write);
  const std::size_t shown = std::min(group.files.size(), kMaxFilesShown);
  for (const Info::File& file : std::span(group.files).first(shown))
    text += fmt::format("\n  + {}  {}", printable(file.path), format_size(file.size));
  if (shown < group.files.size())
    text += fmt::format("\n  + {} more files", group.files.size() - shown);
  return text;
}

// A copy in parts has a journal for each part. Those beyond this many are only counted.
constexpr std::size_t kMaxCopiesShown = 20;

// Adds one labelled line to the text.
using InfoLine = FunctionRef<void(std::string_view label, const std::string& value)>;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json fill_of(const Metadata& metadata) {
  return metadata.fill_stated ? fill_to_json(metadata.fill, metadata.type, metadata.format)
                              : Json();
}

std::string codec_text(const Metadata& metadata) {
  std::string text = metadata.codecs.label();
  if (metadata.swapped) text += ", big-endian";
  if (metadata.order != c_order(metadata.order.rank())) {
    text += ", axes stored as " + format_shape(metadata.order.to_shape());
  }
  return text;
}

std::string ratio_text(std::uint64_t size, std::uint64_t stored) {
  if (stored == 0) return {};
  return fmt::format(", ratio {:.2f}", static_cast<double>(size) / static_cast<double>(stored));
}

void attribute_lines(const std::string& attributes, InfoLine line) {
  constexpr std::size_t kMaxLength = 400;
  if (attributes == "{}") return;
  line("attributes",
       attributes.size() > kMaxLength ? attributes.substr(0, kMaxLength) + "..." : attributes);
}

void array_lines(const Array& array, const Info& info, InfoLine line) {
  const Metadata& metadata = array.state().metadata;
  const auto shards = metadata.shards();
  line("format", array.format());
  line("shape", format_shape(array.shape()));
  if (!metadata.dims.empty()) line("dims", dump_json(names_to_json(metadata.dims)));
  line("type", metadata.type.name());
  line("chunks", format_shape(array.chunks()));
  line("shards", shards ? format_shape(*shards) : "none");
  line("codec", codec_text(metadata));
  line("fill value", dump_json(fill_of(metadata)));
  line("size", format_size(uncompressed_size(array)));
  if (info.stored_bytes && info.stored_objects) {
    // The objects of a view do not follow its grid.
    const std::string of_all =
        metadata.view ? "" : fmt::format(" of {}", metadata.grid.objects_along.product());
    line("stored",
         fmt::format("{} in {}{} objects{}", format_size(*info.stored_bytes), *info.stored_objects,
                     of_all, ratio_text(uncompressed_size(array), *info.stored_bytes)));
  }
  attribute_lines(metadata.attributes, line);
}

void group_lines(const Group& group, const Info& info, InfoLine line) {
  const GroupTotals totals = totals_of(info);
  line("format", group.format());
  line("kind", info.kind.empty() ? "group" : info.kind);
  line("holds",
       fmt::format("{}, {}, {}", counted(totals.arrays, "array"), counted(totals.groups, "group"),
                   counted(info.files.size(), "other file")));
  line("size", format_size(totals.size));
  if (info.stored_bytes && info.stored_objects) {
    line("stored", fmt::format("{} in {}{}", format_size(*info.stored_bytes),
                               counted(*info.stored_objects, "object"),
                               ratio_text(totals.size, *info.stored_bytes)));
  }
  attribute_lines(group.attributes(), line);
}

void unfinished_lines(const std::vector<UnfinishedCopy>& copies, InfoLine line) {
  const std::size_t shown = std::min(copies.size(), kMaxCopiesShown);
  for (const UnfinishedCopy& copy : std::span(copies).first(shown)) {
    line("unfinished",
         fmt::format("{}a copy from {}{}: {}. Run it again to finish it.",
                     copy.part.empty() ? "" : "part " + copy.part + " of ", copy.source,
                     copy.at ? " to the offset " + format_shape(*copy.at) : "",
                     describe_progress(copy.objects_done, copy.objects)));
  }
  if (shown < copies.size()) line("unfinished", fmt::format("{} more", copies.size() - shown));
}

// Describes one array or group, without a group's members and files.
Json node_json(const Info& info) {
  Json json = {{"location", info.location}};
  if (info.array) {
    const Metadata& metadata = info.array->state().metadata;
    json.update({{"node_type", "array"},
                 {"format", info.array->format()},
                 {"shape", info.array->shape()},
                 {"dtype", metadata.type.name()},
                 {"chunks", info.array->chunks()},
                 {"shards", or_null(metadata.shards())},
                 {"codec", metadata.codecs.label_without_checksum()},
                 {"checksum", metadata.codecs.has_checksum()},
                 {"fill_value", fill_of(metadata)},
                 {"dims", metadata.dims.empty() ? Json() : names_to_json(metadata.dims)},
                 {"attrs", parse_json(metadata.attributes)},
                 {"nbytes", uncompressed_size(*info.array)}});
  }
  if (info.group) {
    json.update({{"node_type", "group"},
                 {"format", info.group->format()},
                 {"kind", info.kind.empty() ? Json() : Json(info.kind)},
                 {"attrs", parse_json(info.group->attributes())}});
  }
  if (info.array || info.group) {
    json["stored_bytes"] = or_null(info.stored_bytes);
    json["stored_objects"] = or_null(info.stored_objects);
  }
  // "error" and "unfinished" appear only where they apply, so the output can be searched for them.
  if (!info.fault.empty()) json["error"] = info.fault;
  for (const UnfinishedCopy& copy : info.unfinished) {
    json["unfinished"].push_back({{"source", copy.source},
                                  {"at", or_null(copy.at)},
                                  {"objects_done", copy.objects_done},
                                  {"objects", copy.objects}});
    if (!copy.part.empty()) json["unfinished"].back()["part"] = copy.part;
  }
  return json;
}

}  // namespace

std::string to_string(const Info& info) {
  std::string text = printable(info.location);
  const auto line = [&](std::string_view label, const std::string& value) {
    text += fmt::format("\n  {:<12}{}", label, printable(value));
  };
  if (info.array) array_lines(*info.array, info, line);
  if (info.group) group_lines(*info.group, info, line);
  unfinished_lines(info.unfinished, line);
  if (!info.members.empty() || !info.files.empty()) {
    text += '\n';
    text += tree_text(info);
  }
  return text;
}

std::string to_json(const Info& info) {
  Json json = node_json(info);
  if (!info.group) return dump_json(json, 2);
  const GroupTotals totals = totals_of(info);
  json.update({{"arrays", totals.arrays}, {"groups", totals.groups}, {"nbytes", totals.size}});
  // The members are appended as text, one on each line, because a Json value that holds all of them
  // would take many times as much memory.
  std::string text = dump_json(json, 2);
  text.erase(text.rfind('\n'));  // Removes the closing brace.
  const auto append_object = [&](std::string_view name, const auto& items, const auto& value_of) {
    text += fmt::format(",\n  \"{}\": {{", name);
    for (const auto& item : items) {
      text += fmt::format("{}\n    {}: {}", &item == items.data() ? "" : ",",
                          dump_json(Json(item.path)), dump_json(value_of(item)));
    }
    text += items.empty() ? "}" : "\n  }";
  };
  append_object("members", info.members, node_json);
  append_object("files", info.files, [](const Info::File& file) { return Json(file.size); });
  return text += "\n}";
}

}  // namespace headrace
