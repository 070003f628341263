#include "dataset/differences.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "dataset/array_conversion.h"
#include "dataset/ome/ome_version.h"
#include "format/fill_value.h"
#include "node/open.h"

namespace headrace {
namespace {

// Attributes that record who wrote a node, and not what its values mean.
constexpr std::array kProvenanceKeys = {"n5", "_creator", "_ome2024_ngff_challenge_stats"};
// Converting a unit or an origin may round a number by this part of it.
constexpr double kRounding = 1e-12;

// Leaves out provenance, and gives back its name to an attribute that a copy had to rename.
std::map<std::string, const Json*> comparable_members(const Json& object) {
  constexpr std::string_view kRenamed = "original_";
  std::map<std::string, const Json*> members;
  for (const auto& [key, value] : object.items()) {
    if (std::ranges::count(kProvenanceKeys, key) > 0) continue;
    const std::string name = key.starts_with(kRenamed) ? key.substr(kRenamed.size()) : key;
    members[object.contains(name) ? key : name] = &value;
  }
  return members;
}

// Finds the first difference between two values of JSON.
struct AttributeComparison {
  std::optional<Difference> operator()(const Json* first, const Json* second,
                                       const std::string& key) const {
    // A copy adds the display windows that its source lacks.
    const bool is_window = (key + '/').find("/window/") != std::string::npos;
    if ((first == nullptr && second_may_add) ||
        (is_window && (first == nullptr || second == nullptr))) {
      return std::nullopt;
    }
    const auto text_of = [](const Json* value) {
      return value != nullptr ? dump_json(*value) : "absent";
    };
    if (first != nullptr && second != nullptr) {
      if (first->is_object() && second->is_object()) return compare_members(*first, *second, key);
      if (first->is_array() && second->is_array() && first->size() == second->size()) {
        for (std::size_t at = 0; at < first->size(); ++at) {
          if (auto found =
                  (*this)(&(*first)[at], &(*second)[at], join_path(key, std::to_string(at))))
            return found;
        }
        return std::nullopt;
      }
      if (is_same_number(*first, *second) || text_of(first) == text_of(second)) return std::nullopt;
    }
    return Difference{"", key, text_of(first), text_of(second)};
  }

  static bool is_same_number(const Json& first, const Json& second) {
    if (!first.is_number() || !second.is_number() ||
        !(first.is_number_float() || second.is_number_float()))
      return false;
    return std::abs(first.get<double>() - second.get<double>()) <=
           kRounding * std::abs(first.get<double>());
  }

  std::optional<Difference> compare_members(const Json& first, const Json& second,
                                            const std::string& key) const {
    auto others = comparable_members(second);
    for (const auto& [name, value] : comparable_members(first)) {
      const auto other = others.extract(name);
      if (auto found = (*this)(value, other ? other.mapped() : nullptr, join_path(key, name)))
        return found;
    }
    for (const auto& [name, value] : others) {
      if (auto found = (*this)(nullptr, value, join_path(key, name))) return found;
    }
    return std::nullopt;
  }

  bool second_may_add = false;
};

// The array's attributes, with what the format keeps elsewhere.
Json stated_by(const ArrayModel& array, Format format) {
  Json stated = parse_json(array.attributes);
  if (format == Format::n5 && !array.dims.empty()) stated.erase("axes");
  for (const auto& name : array.dims) stated["dimension names"].push_back(name.value_or(""));
  const Metadata& stored = *array.stored();
  const bool has_fill = array.fill ? array.fill_stated : stored.fill_stated;
  if (format == Format::zarr2 && array.role == ArrayModel::Role::variable && has_fill) {
    stated["_FillValue"] = fill_to_json(array.fill.value_or(stored.fill), stored.type, format);
  }
  return stated;
}

std::vector<Difference> compare_models(const DatasetModel& first, const DatasetModel& second,
                                       AttributeComparison compare, Call& call) {
  std::vector<Difference> found;
  const auto add = [&](const std::string& path, const Json& own, const Json& other) {
    call.check();
    if (auto difference = compare(&own, &other, ""))
      found.emplace_back(std::move(*difference)).path = path;
  };
  for (const auto& [path, group] : first.groups) {
    if (const auto other = second.groups.find(path); other != second.groups.end()) {
      add(path, parse_json(group.attributes), parse_json(other->second.attributes));
    }
  }
  for (const auto& [path, array] : first.arrays) {
    if (const auto other = second.arrays.find(path); other != second.arrays.end()) {
      add(path, stated_by(array, first.format), stated_by(other->second, first.format));
    }
  }
  return found;
}

// Returns the fewest differences that `compare` finds in the format of either side.
std::vector<Difference> in_either_format(Format first, Format second,
                                         FunctionRef<std::vector<Difference>(Format)> compare) {
  const auto is_written = [](Format format) {
    return format == Format::zarr2 || format == Format::zarr3 || format == Format::n5;
  };
  std::vector<Difference> fewest = compare(is_written(second) ? second : Format::zarr3);
  if (fewest.empty() || first == second || !is_written(first)) return fewest;
  std::vector<Difference> others = compare(first);
  return others.size() < fewest.size() ? others : fewest;
}

DatasetModel converted_array(const Array& array, Format format, bool joins_group, Call& call) {
  DatasetModel dataset = {.source = array.state().store->name(), .format = format};
  add_single_array({array, {}}, {}, joins_group, dataset, call);
  return dataset;
}

}  // namespace

std::vector<Difference> differences(const Tree& first, const Tree& second, Call& call) {
  const auto format_of = [](const Tree& tree) {
    return std::get<Group>(tree.nodes.front().node).state().metadata.format;
  };
  return in_either_format(format_of(first), format_of(second), [&](Format format) {
    std::array models = {converted_dataset(first, format, call),
                         converted_dataset(second, format, call)};
    // 0.6 can say all that 0.5 can. In Zarr v2, the models are in the form of 0.4 already.
    for (DatasetModel& model : models) {
      const auto is_ome = [](const auto& group) {
        return !stated_ome_version(parse_json(group.second.attributes)).empty();
      };
      if (format == Format::zarr3 && std::ranges::any_of(model.groups, is_ome))
        write_ome_version(model, "0.6", call);
    }
    return compare_models(models[0], models[1], {}, call);
  });
}

std::vector<Difference> differences(const Array& first, const Array& second, Call& call) {
  const std::array formats = {first.state().metadata.format, second.state().metadata.format};
  if (std::ranges::count(formats, Format::npy) > 0) return {};
  return in_either_format(formats[0], formats[1], [&](Format format) {
    const auto compare = [&](bool in_group) {
      return compare_models(converted_array(first, format, in_group, call),
                            converted_array(second, format, in_group, call), {}, call);
    };
    // An array is converted for xarray only if it is copied into a group.
    const std::vector<Difference> found = compare(/*in_group=*/false);
    return found.empty() ? found : compare(/*in_group=*/true);
  });
}

std::vector<int> source_axes(const Array& source, const Array& level, Call& call) {
  const AxisList own = read_meaning(source, call).axes;
  const AxisList image = read_meaning(level, call).axes;
  if (own.size() != image.size()) return {};
  std::vector<int> order(image.size(), -1);
  for (const bool by_name : {true, false}) {
    for (std::size_t at = 0; at < image.size(); ++at) {
      for (int axis = 0; axis < std::ssize(own) && order[at] < 0; ++axis) {
        const bool is_named_alike = lowercase(own[axis].name) == lowercase(image[at].name) ||
                                    (own[axis].type == image[at].type && !own[axis].spatial());
        if (source.shape()[axis] == level.shape()[at] && std::ranges::count(order, axis) == 0 &&
            (is_named_alike || !by_name)) {
          order[at] = axis;
        }
      }
    }
  }
  return std::ranges::count(order, -1) > 0 ? std::vector<int>() : order;
}

std::vector<Difference> differences_from_image(const Array& source, const Array& level,
                                               const std::vector<int>& order, Call& call) {
  const Format format = level.state().metadata.format;
  const DatasetModel image = converted_array(level, format, /*joins_group=*/false, call);
  const Meaning stated = read_meaning(source, call);
  Meaning meaning = stated;
  for (std::size_t at = 0; at < order.size(); ++at) {
    meaning.axes[at] = stated.axes[order[at]];
    const DimensionNames& names = image.arrays.at("").dims;
    if (!names.empty()) meaning.axes[at].name = names[at].value_or("");
  }
  if (meaning.missing == std::vector{Fill({}, source.type())})
    meaning.missing = read_meaning(level, call).missing;
  DatasetModel expected = {.format = format};
  const ArrayModel original(source, {});
  write_array_meaning(meaning, original,
                      expected.arrays.emplace("", reordered(original, order)).first->second,
                      expected);
  return compare_models(expected, image, {.second_may_add = true}, call);
}

}  // namespace headrace
