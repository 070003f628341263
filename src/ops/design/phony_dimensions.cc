#include "ops/design/phony_dimensions.h"

#include <algorithm>
#include <set>

namespace headrace {
namespace {

class PhonyNamer {
 public:
  PhonyNamer(const Tree& tree, Sketch& sketch) {
    for (const auto& [path, node] : tree.nodes) {
      if (path.empty()) continue;
      Members& members = groups_[parent_path(path)];
      const auto found = sketch.arrays.find(path);
      if (found == sketch.arrays.end()) {
        members.groups.push_back(path);
        continue;
      }
      SketchedArray& array = found->second;
      members.arrays.push_back(&array);
      for (const auto& name : array.dims) {
        if (name) stated_.insert(*name);
      }
      if (array.dims.size() == 1 && array.dims[0] == last_name(path)) {
        members.dimensions.emplace(array.shape[0], last_name(path));
        ++next_;
      }
    }
  }

  // The library numbers the dimensions of the whole file, and comes to subgroups first.
  void name_group(const std::string& path) {
    Members& members = groups_[path];
    for (const std::string& group : members.groups) name_group(group);
    for (SketchedArray* array : members.arrays) {
      array->dims.resize(array->shape.size());
      for (std::size_t axis = 0; axis < array->shape.size(); ++axis) {
        if (!array->dims[axis]) array->dims[axis] = name_for(*array, axis, members);
      }
    }
  }

 private:
  struct Members {
    std::vector<std::string> groups;
    std::vector<SketchedArray*> arrays;
    std::multimap<std::int64_t, std::string> dimensions;  // By length.
  };

  // The group's first dimension of that length which the array does not have yet, or a new one.
  std::string name_for(const SketchedArray& array, std::size_t axis, Members& members) {
    const auto [first, last] = members.dimensions.equal_range(array.shape[axis]);
    for (auto dimension = first; dimension != last; ++dimension) {
      if (std::ranges::count(array.dims, dimension->second) == 0) return dimension->second;
    }
    std::string name;
    while (name.empty() || stated_.contains(name)) name = fmt::format("phony_dim_{}", next_++);
    members.dimensions.emplace(array.shape[axis], name);
    return name;
  }

  std::map<std::string, Members> groups_;
  std::set<std::string> stated_;
  std::size_t next_ = 0;
};

}  // namespace

void name_phony_dimensions(const Tree& tree, Sketch& sketch) {
  PhonyNamer(tree, sketch).name_group("");
}

}  // namespace headrace
