#include "tools/info_tree_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "engine/journal/journal_record.h"
#include "headrace/text.h"
#include "node/array_state.h"

namespace headrace {
namespace {

constexpr std::size_t kTreeColumns = 9;
constexpr std::size_t kFirstNumberColumn = 6;
// One long name or type must not push all the other rows apart.
constexpr std::size_t kWidestColumn = 48;
constexpr std::size_t kMostFilesShown = 20;

// A row with a remark has that in place of all cells but the first.
struct TreeRow {
  std::array<std::string, kTreeColumns> cells = {};
  std::string warn = {};
};

std::size_t shown_width(std::string_view text) {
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

std::string warn_on(const Info& member) {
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
  TreeRow row = {{branch + name + (member.group ? "/" : "")}, printable(warn_on(member))};
  if (!member.array) return row;
  const Array& array = *member.array;
  const auto shards = array.shards();
  const std::uint64_t stored = member.stored_bytes.value_or(0);
  const double ratio =
      static_cast<double>(size_of(array)) / static_cast<double>(std::max<std::uint64_t>(stored, 1));
  row.cells = {row.cells[0],
               printable(shape_with_names(array)),
               printable(array.type().name()),
               array.state().metadata.real_chunks ? format_shape(array.chunks()) : "",
               shards ? format_shape(*shards) : "",
               printable(array.codec()),
               format_size(size_of(array)),
               member.stored_bytes ? format_size(stored) : "",
               stored > 0 ? fmt::format("{:.2f}", ratio) : ""};
  return row;
}

// Each with the lines that lead to its name.
void visit_rows(const std::vector<Info>& members, FunctionRef<void(const TreeRow&)> visit) {
  std::map<std::string_view, const Info*> last_in;
  for (const Info& member : members) last_in[path_above(member.path)] = &member;
  std::vector<bool> goes_on;  // For each level above.
  for (const Info& member : members) {
    goes_on.resize(std::ranges::count(member.path, '/'));
    std::string branch;
    for (const bool more : goes_on) branch += more ? "│  " : "   ";
    goes_on.push_back(last_in[path_above(member.path)] != &member);
    visit(row_for(member, branch + (goes_on.back() ? "├─ " : "└─ ")));
  }
}

}  // namespace

std::uint64_t size_of(const Array& array) {
  const Metadata& metadata = array.state().metadata;
  return static_cast<std::uint64_t>(metadata.grid.shape.product()) * metadata.type.size;
}

GroupTotals totals_of(const Info& group) {
  GroupTotals totals;
  for (const Info& member : group.members) {
    totals.groups += member.group ? 1 : 0;
    totals.arrays += member.array ? 1 : 0;
    if (member.array) totals.size += std::min(size_of(*member.array), UINT64_MAX - totals.size);
  }
  return totals;
}

std::string tree_text(const Info& group) {
  TreeRow heading = {{"", "shape", "type", "chunks", "shards", "codec", "size", "stored", "ratio"}};
  std::array<std::size_t, kTreeColumns> widths = {};
  // The rows are made twice, since there may be too many to hold.
  visit_rows(group.members, [&](const TreeRow& row) {
    for (std::size_t column = 0; column < kTreeColumns; ++column) {
      if (row.cells[column].empty()) continue;
      widths[column] = std::max({widths[column], heading.cells[column].size(),
                                 std::min(shown_width(row.cells[column]), kWidestColumn)});
    }
  });
  std::string text;
  const auto write = [&](const TreeRow& row) {
    text += '\n';
    const bool has_cells = !row.cells[1].empty();
    for (std::size_t column = 0; column < (has_cells ? kTreeColumns : 1); ++column) {
      if (widths[column] == 0) continue;
      const std::string& cell = row.cells[column];
      const std::string gap(widths[column] - std::min(widths[column], shown_width(cell)), ' ');
      text += "  " + (column < kFirstNumberColumn ? cell + gap : gap + cell);
    }
    text += "  " + row.warn;
    text.erase(text.find_last_not_of(' ') + 1);
  };
  if (widths[1] > 0) write(heading);
  visit_rows(group.members, write);
  const std::size_t shown = std::min(group.files.size(), kMostFilesShown);
  for (const Info::File& file : std::span(group.files).first(shown))
    text += fmt::format("\n  + {}  {}", printable(file.path), format_size(file.size));
  if (shown < group.files.size())
    text += fmt::format("\n  + {} more files", group.files.size() - shown);
  return text;
}

}  // namespace headrace
