#include "headrace/group.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "call_scope.h"
#include "convert.h"

namespace headrace::python {
namespace {

// Why a member cannot be opened.
struct MemberFault {
  Error error;
};

ArrayOrGroup open_either(const Location& location, bool writable, const Run& run) {
  return without_gil(run, [&](const RunOptions& options) {
    return open_any(location, writable ? Array::Mode::read_write : Array::Mode::read, options);
  });
}

Group create_group(const Location& location, std::string format, std::string attributes,
                   bool overwrite, const Run& run) {
  const GroupSpec spec = {std::move(format), std::move(attributes), overwrite};
  return without_gil(
      run, [&](const RunOptions& options) { return Group::create(location, spec, options); });
}

ArrayOrGroup member_at(const Group& group, const nb::bytes& path, const Run& run) {
  const std::string text = to_string(path);
  return without_gil(run, [&](const RunOptions& options) { return group.at(text, options); });
}

nb::bytes member_url(const Group& group, const nb::bytes& path) {
  return to_bytes(group.location(to_string(path)).url);
}

nb::list member_names(const Group& group, const Run& run) {
  nb::list names;
  for (const std::string& name :
       without_gil(run, [&](const RunOptions& options) { return group.names(options); })) {
    names.append(to_bytes(name));
  }
  return names;
}

nb::tuple members_and_faults(const Group& group, int depth, const Run& run) {
  std::vector<std::pair<std::string, MemberFault>> failed;
  const auto note = [&](const std::string& path, const Error& error) {
    failed.emplace_back(path, MemberFault{error});
  };
  auto found = without_gil(
      run, [&](const RunOptions& options) { return group.members(depth, options, note); });
  nb::list members;
  for (auto& [path, node] : found) members.append(nb::make_tuple(to_bytes(path), std::move(node)));
  nb::list faults;
  for (auto& [path, fault] : failed)
    faults.append(nb::make_tuple(to_bytes(path), std::move(fault)));
  return nb::make_tuple(members, faults);
}

bool has_consolidated(const Group& group, const Run& run) {
  return without_gil(run,
                     [&](const RunOptions& options) { return group.has_consolidated(options); });
}

// Other threads may be using a handle, so this changes a copy of it and returns that.
Group group_with_attributes(const Group& group, const std::string& set,
                            const std::vector<std::string>& remove, const Run& run) {
  Group changed = group;
  CallScope::run(
      run, [&](const RunOptions& options) { changed.update_attributes(set, remove, options); });
  return changed;
}

}  // namespace

void bind_group(nb::module_& module) {
  nb::class_<MemberFault>(module, "MemberFault").def("throw", [](const MemberFault& fault) {
    throw Error(fault.error);
  });
  nb::class_<Group>(module, "Group")
      .def_static("create", &create_group)
      .def_prop_ro("url", [](const Group& group) { return to_bytes(group.location().url); })
      .def_prop_ro("writable", [](const Group& group) { return group.mode() != Array::Mode::read; })
      .def_prop_ro("format", &Group::format)
      .def_prop_ro("attributes", [](const Group& group) { return to_text(group.attributes()); })
      .def_prop_ro("attribute_types", &Group::attribute_types)
      .def("at", &member_at)
      .def("url_of", &member_url)
      .def("names", &member_names)
      .def("members", &members_and_faults)
      .def("has_consolidated", &has_consolidated)
      .def("without_consolidated", &Group::without_consolidated)
      .def("with_attributes", &group_with_attributes);
  module.def("open_any", &open_either);
}

}  // namespace headrace::python
