#include "stream/position_groups.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/fail.h"
#include "base/natural_order.h"
#include "base/strings.h"
#include "format/zarr/ome_attributes.h"

namespace headrace::streaming {
namespace {

// Gaps among the columns are filled only up to this number. Beyond it, the names are not those of a
// physical plate.
constexpr std::int64_t kMaxPlateColumns = 99;

struct WellField {
  std::string row;
  std::string column;
  std::string field;

  std::string well() const { return row + '/' + column; }
};

std::optional<WellField> parse_well(std::string_view name) {
  const auto is_word = [](std::string_view part) {
    return !part.empty() && std::ranges::all_of(lowercase(part), [](char c) {
      return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    });
  };
  const std::vector<std::string_view> parts = split(name, '/');
  if (parts.size() < 2 || parts.size() > 3 || !std::ranges::all_of(parts, is_word) ||
      parts[1].find_first_not_of("0123456789") != std::string_view::npos) {
    return std::nullopt;
  }
  return WellField{std::string(parts[0]), std::string(parts[1]),
                   std::string(parts.size() == 3 ? parts[2] : "0")};
}

// Empty unless all names are wells.
std::vector<WellField> parse_wells(const std::vector<std::string>& names) {
  std::vector<WellField> wells;
  for (const std::string& name : names) {
    const auto well = parse_well(name);
    if (!well) return {};
    wells.push_back(*well);
  }
  return wells;
}

// OME-Zarr lists all rows and columns of the physical plate, and viewers place a well by its index
// among them. So these two add the unused ones that come before the last.
void add_unused_rows(std::set<std::string>& rows) {
  for (const std::string& row : std::set(rows)) {
    if (row.size() != 1 || row[0] < 'A') continue;
    for (char letter = row[0] < 'a' ? 'A' : 'a'; letter < row[0]; ++letter) rows.emplace(1, letter);
  }
}

void add_unused_columns(std::set<std::string>& columns) {
  std::set<std::int64_t> used;
  std::size_t digits = SIZE_MAX;
  for (const std::string& column : columns) {
    used.insert(parse_integer(column).value_or(INT64_MAX));
    digits = std::min(digits, column.size());
  }
  if (*used.rbegin() > kMaxPlateColumns) return;
  const bool padded = columns.begin()->starts_with('0');
  for (std::int64_t number = 1; number < *used.rbegin(); ++number) {
    if (!used.contains(number)) columns.insert(fmt::format("{:0{}}", number, padded ? digits : 1));
  }
}

// The rows or the columns of a plate.
struct PlateAxis {
  explicit PlateAxis(const std::set<std::string>& unordered)
      : names(unordered.begin(), unordered.end()) {
    // Row AA follows row Z.
    std::ranges::sort(names, [](const std::string& a, const std::string& b) {
      const bool letters = a[0] >= 'A' && b[0] >= 'A';
      return letters && a.size() != b.size() ? a.size() < b.size() : natural_less(a, b);
    });
  }

  std::ptrdiff_t index_of(const std::string& name) const {
    return std::ranges::find(names, name) - names.begin();
  }
  Json to_json() const {
    Json list = Json::array();
    for (const std::string& name : names) list.push_back({{"name", name}});
    return list;
  }

  std::vector<std::string> names;
};

NewGroup ome_group(const std::string& path, const char* key, const Json& value, Format format) {
  return {path, dump_json(new_ome_attributes(key, value, format == Format::zarr3))};
}

std::vector<NewGroup> plate_groups(const std::vector<WellField>& fields, Format format) {
  std::set<std::string> row_names;
  std::set<std::string> column_names;
  std::map<std::string, Json> images;  // By well.
  std::size_t max_fields = 0;
  for (const WellField& field : fields) {
    row_names.insert(field.row);
    column_names.insert(field.column);
    Json& list = images[field.well()];
    list.push_back({{"path", field.field}});
    max_fields = std::max(max_fields, list.size());
  }
  std::vector<NewGroup> groups;
  groups.reserve(row_names.size() + images.size() + 1);
  for (const std::string& row : row_names) groups.push_back({row, "{}"});
  add_unused_rows(row_names);
  add_unused_columns(column_names);
  const PlateAxis rows(row_names);
  const PlateAxis columns(column_names);
  Json plate = {
      {"rows", rows.to_json()}, {"columns", columns.to_json()}, {"field_count", max_fields}};
  for (const WellField& field : fields) {
    const auto well = images.extract(field.well());
    if (!well) continue;
    groups.push_back(ome_group(well.key(), "well", {{"images", well.mapped()}}, format));
    plate["wells"].push_back({{"path", well.key()},
                              {"rowIndex", rows.index_of(field.row)},
                              {"columnIndex", columns.index_of(field.column)}});
  }
  groups.push_back(ome_group("", "plate", plate, format));
  return groups;
}

}  // namespace

std::string normalize_position_name(const std::string& name) {
  std::string well(trim(name));
  std::ranges::replace(well, '\\', '/');
  return is_well_name(well) ? well : std::string(trim(name));
}

bool is_well_name(const std::string& name) { return parse_well(name).has_value(); }

void check_position_names(const std::vector<std::string>& names) {
  const std::vector<WellField> wells = parse_wells(names);
  std::set<std::string> images;
  std::map<std::string, std::string> spellings;
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (names[at].empty()) fail(ErrorKind::invalid_argument, "position {} has no name", at);
    const std::string image = wells.empty() ? names[at] : wells[at].well() + '/' + wells[at].field;
    if (!images.insert(image).second) {
      fail(ErrorKind::invalid_argument, "the position '{:.80}' is given twice{}", names[at],
           wells.empty() ? "" : ". Name the fields of view in a well as in A/1/0 and A/1/1.");
    }
    if (wells.empty()) continue;
    // Windows would take these for one folder.
    for (const std::string& path : {wells[at].row, image}) {
      const std::string& first = spellings.emplace(lowercase(path), path).first->second;
      if (first != path) {
        fail(ErrorKind::invalid_argument, "the positions spell '{:.80}' also as '{:.80}'", first,
             path);
      }
    }
  }
}

std::vector<std::string> position_paths(const std::vector<std::string>& names) {
  std::vector<std::string> paths;
  for (const WellField& field : parse_wells(names))
    paths.push_back(field.well() + '/' + field.field);
  while (paths.size() < names.size()) paths.push_back(std::to_string(paths.size()));
  return paths;
}

std::vector<NewGroup> position_groups(const std::vector<std::string>& names, Format format) {
  if (const auto fields = parse_wells(names); !fields.empty()) return plate_groups(fields, format);
  return {ome_group("OME", "series", position_paths(names), format),
          ome_group("", "bioformats2raw.layout", 3, format)};
}

}  // namespace headrace::streaming
