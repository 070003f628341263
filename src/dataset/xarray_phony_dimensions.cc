// Names for the unnamed axes of an HDF5 file, generated as the NetCDF library generates them.

#include <algorithm>
#include <set>

#include "dataset/xarray_variables.h"
#include "headrace/detail/xarray_conventions.h"

namespace headrace {
namespace {

// Fills in the missing dimension names of `members`, which must outlive it.
class PhonyNamer {
 public:
  explicit PhonyNamer(std::vector<DimensionedMember>& members) {
    for (DimensionedMember& member : members) {
      Contents& parent = groups_[parent_path(member.path)];
      if (!member.shape) {
        if (!member.path.empty()) parent.groups.push_back(member.path);
        continue;
      }
      const Shape& shape = *member.shape;
      member.dims.resize(shape.size());
      parent.arrays.push_back({shape, member.dims});
      for (const auto& name : member.dims) {
        if (name) existing_names_.insert(*name);
      }
      // A coordinate variable defines a real dimension, and those take the first numbers.
      if (shape.size() == 1 && member.dims[0] == base_name(member.path)) {
        parent.dimensions.emplace(shape[0], base_name(member.path));
        ++next_number_;
      }
    }
  }

  // The NetCDF library numbers dimensions across the whole file, and visits subgroups first.
  void name_group(const std::string& path) {
    Contents& group = groups_[path];
    for (const std::string& subgroup : group.groups) name_group(subgroup);
    for (const Axes& array : group.arrays) {
      for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
        if (!array.dims[axis]) array.dims[axis] = name_for(array, axis, group);
      }
    }
  }

 private:
  struct Axes {
    const Shape& shape;
    DimensionNames& dims;
  };
  struct Contents {
    std::vector<std::string> groups;
    std::vector<Axes> arrays;
    std::multimap<std::int64_t, std::string> dimensions;  // By length.
  };

  // Returns the group's first dimension of this axis's length that the array does not use yet.
  // Creates a dimension if there is none.
  std::string name_for(const Axes& array, std::size_t axis, Contents& group) {
    const auto [first, last] = group.dimensions.equal_range(array.shape[axis]);
    for (auto dimension = first; dimension != last; ++dimension) {
      if (std::ranges::count(array.dims, dimension->second) == 0) return dimension->second;
    }
    std::string name;
    while (name.empty() || existing_names_.contains(name)) {
      name = fmt::format("phony_dim_{}", next_number_++);
    }
    group.dimensions.emplace(array.shape[axis], name);
    return name;
  }

  std::map<std::string, Contents> groups_;  // By path.
  std::set<std::string> existing_names_;    // The names that the dataset has already.
  std::size_t next_number_ = 0;
};

}  // namespace

void name_phony_dimensions(std::vector<DimensionedMember>& members) {
  PhonyNamer(members).name_group("");
}

void name_phony_dimensions(const Tree& tree, DatasetModel& dataset) {
  std::vector<DimensionedMember> members;
  members.reserve(tree.nodes.size());
  for (const Group::Member& node : tree.nodes) {
    const auto array = dataset.arrays.find(node.path);
    if (array == dataset.arrays.end()) {
      members.push_back({.path = node.path});
    } else {
      members.push_back({node.path, array->second.shape, std::move(array->second.dims)});
    }
  }
  name_phony_dimensions(members);
  for (DimensionedMember& member : members) {
    if (member.shape) dataset.arrays.at(member.path).dims = std::move(member.dims);
  }
}

}  // namespace headrace
