#include "node/listing/member_hints.h"

#include <nlohmann/json.hpp>

#include "format/zarr/ome_attributes.h"
#include "store/prefix_store.h"

namespace headrace {
namespace {

// This ends the search on a server that answers every request with a group.
constexpr std::int64_t kMaxSeries = 1 << 20;

class HintReader {
 public:
  HintReader(const Group::State& group, Call& call) : group_(group), call_(call) {}

  std::vector<MemberHint> read() {
    const Json attributes = parse_json(group_.metadata.attributes);
    read_ome(attributes);
    if (const Json& ome = ome_attributes(attributes); &ome != &attributes) read_ome(ome);
    read_table(attributes);
    return std::move(hints_);
  }

 private:
  using Kind = MemberHint::Kind;

  // Empty unless that member is a list.
  static std::span<const Json> list_in(const Json& object, std::string_view key) {
    const Json* list = find_member(object, key);
    if (list == nullptr || !list->is_array()) return {};
    return list->get_ref<const Json::array_t&>();
  }

  void guess(std::initializer_list<const char*> paths, Kind kind = Kind::guessed) {
    for (const char* path : paths) hints_.push_back({path, kind});
  }

  // Adds a hint from a path, or from an object that has one under `key`.
  void add(const Json& item, std::string_view key = "path", Kind kind = Kind::declared) {
    const Json* value = item.is_object() ? find_member(item, key) : &item;
    if (value == nullptr || !(value->is_string() || value->is_number_integer())) return;
    const std::string given = value->is_string() ? value->get<std::string>() : value->dump();
    std::string_view path = given;
    while (path.starts_with("./")) path.remove_prefix(2);
    while (path.ends_with('/')) path.remove_suffix(1);
    if (is_member_path(path)) return hints_.push_back({std::string(path), kind});
    call_.warn(fmt::format("{}: its attributes name '{:.200}', which is no path inside it",
                           group_.store->name(), given));
  }

  // A transformation of 0.6 may name the images that it connects, and an array or group that holds
  // its parameters.
  void read_transformation(const Json& transformation) {
    if (!transformation.is_object()) return;
    for (const char* key : {"input", "output"}) {
      if (const Json* end = find_member(transformation, key); end != nullptr && end->is_object()) {
        add_if_inside(*end);
      }
    }
    add_if_inside(transformation);
    for (const char* key : {"transformation", "forward", "inverse"}) {
      if (const Json* inner = find_member(transformation, key)) read_transformation(*inner);
    }
    for (const Json& inner : list_in(transformation, "transformations")) read_transformation(inner);
  }

  // An empty path means the group itself. One that leads upwards is a member of a group above.
  void add_if_inside(const Json& reference) {
    const Json* const path = find_member(reference, "path");
    if (path == nullptr || !path->is_string()) return;
    const auto& text = path->get_ref<const std::string&>();
    if (!text.empty() && text != "." && !text.starts_with("../")) add(*path);
  }

  void read_ome(const Json& ome) {
    if (const Json* scene = find_member(ome, "scene")) {
      for (const Json& each : list_in(*scene, "coordinateTransformations"))
        read_transformation(each);
    }
    for (const Json& multiscale : list_in(ome, "multiscales")) {
      for (const Json& dataset : list_in(multiscale, "datasets")) add(dataset);
      for (const Json& each : list_in(multiscale, "coordinateTransformations")) {
        read_transformation(each);
      }
      guess({"labels", "tables"});
    }
    for (const Json& label : list_in(ome, "labels")) add(label);
    for (const Json& table : list_in(ome, "tables")) add(table);
    if (const Json* well = find_member(ome, "well")) {
      for (const Json& image : list_in(*well, "images")) add(image);
      guess({"tables"});
    }
    const Json* plate = find_member(ome, "plate");
    if (plate != nullptr) {
      for (const Json& well : list_in(*plate, "wells")) add(well);
      for (const Json& row : list_in(*plate, "rows")) add(row, "name", Kind::guessed);
      guess({"labels", "tables"});
    }
    const bool fileset = find_member(ome, "bioformats2raw.layout") != nullptr;
    if (fileset || plate != nullptr) {
      guess({"OME"});
      guess({"OME/METADATA.ome.xml", "METADATA.ome.xml"}, Kind::file);
    }
    if (fileset && plate == nullptr) read_series();
  }

  // Returns nothing if the group is absent or forbidden, since a bucket may deny a missing key.
  std::optional<GroupMetadata> group_at(const std::string& name) const {
    try {
      return read_node(store_below(group_.store, name), group_.metadata.format, call_).group;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::permission) throw;
      return std::nullopt;
    }
  }

  void read_series() {
    if (const auto described = group_at("OME")) {
      const Json attributes = parse_json(described->attributes);
      for (const Json& series : list_in(ome_attributes(attributes), "series")) add(series);
    }
    // The series are numbered from zero without a gap, so an exponential and then a binary search
    // find their count.
    const auto exists = [&](std::int64_t count) {
      return group_at(std::to_string(count - 1)).has_value();
    };
    std::int64_t enough = 0;
    std::int64_t too_many = 1;
    for (; exists(too_many); too_many *= 2) {
      enough = too_many;
      if (enough < kMaxSeries) continue;
      fail(ErrorKind::damaged, "{}: the server claims to have a series of every number",
           group_.store->name());
    }
    while (too_many - enough > 1) {
      const std::int64_t middle = (enough + too_many) / 2;
      if (exists(middle)) {
        enough = middle;
      } else {
        too_many = middle;
      }
    }
    for (std::int64_t series = 0; series < enough; ++series)
      hints_.push_back({std::to_string(series), Kind::declared});
  }

  void read_table(const Json& attributes) {
    if (find_member(attributes, "backend") != nullptr)
      guess({"table.parquet", "table.csv"}, Kind::file);
    const Json* type = find_member(attributes, "encoding-type");
    if (type == nullptr || !type->is_string()) return;
    const auto& encoding = type->get_ref<const std::string&>();
    if (encoding == "anndata")
      guess({"X", "obs", "var", "layers", "obsm", "obsp", "varm", "varp", "uns", "raw"});
    if (encoding == "categorical") guess({"codes", "categories"});
    if (encoding.starts_with("nullable-")) guess({"values", "mask"});
    if (encoding.ends_with("_matrix")) guess({"data", "indices", "indptr"});
    if (encoding != "dataframe") return;
    add(attributes, "_index");
    for (const Json& column : list_in(attributes, "column-order")) add(column);
  }

  const Group::State& group_;
  Call& call_;
  std::vector<MemberHint> hints_;
};

}  // namespace

std::vector<MemberHint> hints_of(const Group::State& group, Call& call) {
  return HintReader(group, call).read();
}

}  // namespace headrace
