#include "format/hdf5/dimensions.h"

#include <algorithm>
#include <optional>
#include <set>

#include "base/fail.h"
#include "base/utf8.h"
#include "format/hdf5/attributes.h"
#include "format/hdf5/library.h"
#include "format/hdf5/links.h"

namespace headrace::hdf5 {
namespace {

// The two ways in which a dataset can identify an axis's dimension: an attached scale, and NetCDF's
// dimension ID. It may use either or both.
struct Axis {
  haddr_t scale = HADDR_UNDEF;
  std::optional<std::int32_t> id;
};

struct Scale {
  std::string name;
  haddr_t address;
  hid_t group;  // Whatever uses the scale lies within this.
};

Extents dataset_extents(hid_t dataset) { return extents_of(Handle(H5Dget_space(dataset))); }

// Returns the address of each axis's scale, or an empty list if there is no valid DIMENSION_LIST.
std::vector<haddr_t> attached_scales(hid_t dataset) {
  if (!has_attribute(dataset, "DIMENSION_LIST")) return {};
  const Handle attribute(H5Aopen(dataset, "DIMENSION_LIST", H5P_DEFAULT));
  const Handle type(H5Aget_type(attribute));
  const Shape shape = extents_of(Handle(H5Aget_space(attribute))).shape;
  if (H5Tget_class(type) != H5T_VLEN ||
      H5Tequal(Handle(H5Tget_super(type)), H5T_STD_REF_OBJ) <= 0 || shape.size() != 1 ||
      shape[0] == 0 || shape[0] > H5S_MAX_RANK) {
    return {};
  }
  try {
    check_lengths(attribute, sizeof(hobj_ref_t));
  } catch (const Error& error) {
    rethrow_with_name("its list of dimension scales", error);
  }
  std::vector<hvl_t> lists(shape[0]);
  checked(H5Aread(attribute, Handle(H5Tvlen_create(H5T_STD_REF_OBJ)), lists.data()));
  std::vector<haddr_t> scales;
  for (const hvl_t& list : lists) {
    // Of several, NetCDF takes the last.
    scales.push_back(list.len > 0 ? static_cast<const hobj_ref_t*>(list.p)[list.len - 1]
                                  : HADDR_UNDEF);
    H5free_memory(list.p);
  }
  return scales;
}

std::vector<Axis> axes_of(hid_t dataset, std::size_t rank) {
  std::vector<Axis> axes(rank);
  if (const auto scales = attached_scales(dataset); scales.size() == rank) {
    for (std::size_t axis = 0; axis < rank; ++axis) axes[axis].scale = scales[axis];
  }
  if (rank > 0 && is_scale(dataset)) axes[0].scale = address_of(dataset);
  if (const auto ids = integers_in(dataset, "_Netcdf4Coordinates"); ids.size() == rank) {
    for (std::size_t axis = 0; axis < rank; ++axis) axes[axis].id = ids[axis];
  }
  return axes;
}

std::optional<std::int32_t> id_of_scale(hid_t object) {
  if (!is_dataset(object) || !is_scale(object)) return std::nullopt;
  const auto ids = integers_in(object, "_Netcdf4Dimid");
  return ids.size() == 1 ? std::optional(ids[0]) : std::nullopt;
}

std::optional<Scale> find_scale(const Axis& axis, std::span<const Handle> groups) {
  const bool attached = axis.scale != HADDR_UNDEF;
  if (!attached && !axis.id) return std::nullopt;
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    for (const Link& link : links_of(*group)) {
      if (link.address == HADDR_UNDEF) continue;
      if (attached ? link.address == axis.scale
                   : id_of_scale(open_at(*group, link.address)) == axis.id) {
        return Scale{link.name, link.address, *group};
      }
    }
  }
  // This searches the whole file. A scale that was deleted, or left behind by a copy, has no name.
  const auto get = [&](char* buffer, std::size_t size) {
    return H5Rget_name(groups[0], H5R_OBJECT, &axis.scale, buffer, size);
  };
  if (!attached || get(nullptr, 0) <= 0) return std::nullopt;
  const std::string path = get_string(get);
  return Scale{path.substr(path.rfind('/') + 1), axis.scale, groups[0]};
}

// Returns the greatest extent of any variable along this dimension, but at least `length`. The
// scale's own extent does not tell it, since writers extend only the variables that they write to.
std::int64_t longest_along(const Scale& scale, std::optional<std::int32_t> id,
                           std::int64_t length) {
  std::vector<haddr_t> pending = {address_of(scale.group)};
  std::set<haddr_t> seen = {pending[0], HADDR_UNDEF};
  while (!pending.empty()) {
    const Handle object = open_at(scale.group, pending.back());
    pending.pop_back();
    if (is_group(object)) {
      for (const Link& link : links_of(object)) {
        if (seen.insert(link.address).second) pending.push_back(link.address);
      }
    }
    if (!is_dataset(object)) continue;
    const Shape shape = dataset_extents(object).shape;
    const auto longer = [&](std::int64_t extent) { return extent > length; };
    if (std::ranges::none_of(shape, longer) || is_bare_dimension(object)) continue;
    const std::vector<Axis> axes = axes_of(object, shape.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const bool along =
          axes[i].scale == HADDR_UNDEF ? id && axes[i].id == id : axes[i].scale == scale.address;
      if (along) length = std::max(length, shape[i]);
    }
  }
  return length;
}

std::int64_t netcdf_length(const Scale& scale, std::int64_t own) {
  const Handle dataset = open_at(scale.group, scale.address);
  if (!is_dataset(dataset)) return own;
  const std::vector<bool> unlimited = dataset_extents(dataset).unlimited;
  return !unlimited.empty() && unlimited[0] ? longest_along(scale, id_of_scale(dataset), own) : own;
}

}  // namespace

bool is_bare_dimension(hid_t dataset) {
  const std::vector<std::string> names = texts_in(dataset, "NAME");
  return names.size() == 1 &&
         names[0].starts_with("This is a netCDF dimension but not a netCDF variable");
}

bool has_netcdf_marks(hid_t dataset) {
  const auto marked = [](hid_t object) {
    return has_attribute(object, "_Netcdf4Dimid") || has_attribute(object, "_Netcdf4Coordinates") ||
           is_bare_dimension(object);
  };
  if (marked(dataset)) return true;
  return std::ranges::any_of(attached_scales(dataset), [&](haddr_t address) {
    if (address == HADDR_UNDEF) return false;
    const hid_t scale = H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, &address);
    return scale >= 0 && marked(Handle(scale));
  });
}

Dimensions read_dimensions(hid_t dataset, std::span<const Handle> groups, bool netcdf) {
  Dimensions found = {.shape = dataset_extents(dataset).shape};
  const std::vector<Axis> axes = axes_of(dataset, found.shape.size());
  std::vector<std::string> labels = texts_in(dataset, "DIMENSION_LABELS");
  labels.resize(axes.size());
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    std::string& name = labels[axis];
    if (const auto scale = netcdf || name.empty() ? find_scale(axes[axis], groups) : std::nullopt) {
      name = scale->name;
      if (netcdf) found.shape[axis] = netcdf_length(*scale, found.shape[axis]);
    }
    if (name.empty()) continue;
    found.names.resize(axes.size());
    found.names[axis] = utf8_or_latin1(name);
  }
  return found;
}

}  // namespace headrace::hdf5
