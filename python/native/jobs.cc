#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <nanobind/stl/pair.h>
#include "bindings.h"
#include "call_scope.h"
#include "convert.h"
#include "headrace/copy.h"
#include "headrace/detail/description.h"
#include "headrace/detail/externally_written_copy.h"
#include "headrace/detail/parts.h"
#include "headrace/text.h"
#include "headrace/verify.h"

namespace headrace::python {
namespace {

void bind_copy_options(nb::module_& module) {
  nb::class_<CopyOptions>(module, "CopyOptions")
      .def(nb::init<>())
      .def_rw("layout", &CopyOptions::layout)
      .def_rw("at", &CopyOptions::at)
      .def_rw("at_by_name", &CopyOptions::at_by_name)
      .def_rw("append", &CopyOptions::append)
      .def_rw("overwrite", &CopyOptions::overwrite)
      .def_rw("verify", &CopyOptions::verify)
      .def_rw("pyramid", &CopyOptions::pyramid, nb::for_setter(nb::arg("value").none()))
      .def_rw("part", &CopyOptions::part, nb::for_setter(nb::arg("value").none()))
      .def_rw("dims", &CopyOptions::dims)
      .def_rw("channels", &CopyOptions::channels)
      .def_rw("series", &CopyOptions::series)
      .def_rw("ome_version", &CopyOptions::ome_version)
      .def_rw("variables", &CopyOptions::variables)
      .def_rw("exclude", &CopyOptions::exclude)
      .def_rw("concat", &CopyOptions::concat)
      .def_rw("stack", &CopyOptions::stack)
      .def_rw("unpack", &CopyOptions::unpack)
      .def("cast_to", [](CopyOptions& options,
                         std::string_view code) { options.dtype = DataType::parse(code); })
      .def("select",
           [](CopyOptions& options, const nb::list& by_position, const nb::list& by_name) {
             options.select = to_selection(by_position);
             options.select_by_name = to_named_selection(by_name);
           });
}

// Runs copy() or plan() on `source`, which is a list of sources or (NumPy array, type code,
// swapped).
template <typename Job>
auto run_job(Job job, nb::handle source, const Location& destination, const CopyOptions& options,
             const Run& run) {
  const auto start = [&](const CopySource& from) {
    return without_gil(run, [&](const RunOptions& run_options) {
      return job(from, destination, options, run_options);
    });
  };
  if (nb::isinstance<nb::list>(source)) return start(to_sources(nb::borrow<nb::list>(source)));
  const auto parts = nb::cast<nb::tuple>(source);
  const Buffer buffer(parts[0], nb::cast<std::string>(parts[1]), Buffer::Access::read);
  View view = buffer.view();
  view.swapped = nb::cast<bool>(parts[2]);
  return start(view);
}

nb::dict run_copy(nb::handle source, const Location& destination, const CopyOptions& options,
                  const Run& run) {
  return to_dict(run_job(&copy, source, destination, options, run));
}

nb::dict run_plan(nb::handle source, const Location& destination, const CopyOptions& options,
                  const Run& run) {
  const Plan result = run_job(&plan, source, destination, options, run);
  nb::dict fields;
  fields["source"] = to_text(result.source);
  fields["destination"] = to_text(result.destination);
  fields["arrays"] = result.arrays;
  fields["side_files"] = result.side_files;
  fields["nbytes"] = result.bytes;
  fields["axes"] = to_text(result.axes);
  fields["shape"] = to_tuple(result.shape);
  fields["dtype"] = result.type.code();
  fields["format"] = result.format;
  fields["chunks"] = to_tuple(result.chunks);
  fields["shards"] = to_tuple_or_none(result.shards);
  fields["codec"] = result.codec;
  fields["method"] = result.method;
  fields["tile"] = to_tuple(result.tile);
  fields["threads"] = result.threads;
  fields["memory"] = result.memory;
  fields["minimum_memory"] = result.minimum_memory;
  fields["memory_limit"] = result.memory_limit;
  fields["scratch"] = result.scratch;
  fields["objects"] = result.objects;
  fields["objects_done"] = result.objects_done;
  fields["read_requests"] = result.read_requests;
  fields["bytes_decoded"] = result.bytes_decoded;
  fields["_text"] = to_text(headrace::to_string(result));
  return fields;
}

nb::tuple run_prepare(nb::handle source, const Location& destination, const CopyOptions& options,
                      const Run& run) {
  const Parts parts = run_job(&prepare_parts, source, destination, options, run);
  return nb::make_tuple(parts.count, parts.bytes);
}

ArrayOrGroup run_describe_source(std::map<std::string, ArraySpec> arrays,
                                 std::map<std::string, Array> values,
                                 std::map<std::string, std::string> groups, const Run& run) {
  const SourceDescription description = {std::move(arrays), std::move(values), std::move(groups)};
  return without_gil(run, [&](const RunOptions& run_options) {
    return describe_source(description, run_options);
  });
}

std::unique_ptr<ExternallyWrittenCopy> begin_external_copy(nb::handle model,
                                                           const Location& destination,
                                                           const CopyOptions& options,
                                                           const Run& run) {
  const ArrayOrGroup node = to_node(model);
  return without_gil(run, [&](const RunOptions& run_options) {
    return std::make_unique<ExternallyWrittenCopy>(node, destination, options, run_options);
  });
}

nb::list pending_arrays_of(const ExternallyWrittenCopy& external) {
  nb::list pending_arrays;
  for (const ExternallyWrittenCopy::PendingArray& pending : external.pending_arrays()) {
    pending_arrays.append(nb::make_tuple(to_text(described_path(pending.model)),
                                         to_bytes(pending.location.url),
                                         to_text(pending.description), pending.axes));
  }
  return pending_arrays;
}

nb::dict finish_external_copy(ExternallyWrittenCopy& external, const Run& run) {
  return to_dict(without_gil(
      run, [&](const RunOptions& run_options) { return external.finish(run_options); }));
}

nb::tuple run_verify(nb::handle first, nb::handle second, bool values_only, const Run& run) {
  const NodeOrLocation location = to_source(first);
  const auto other = second.is_none() ? std::nullopt : std::optional(to_source(second));
  std::vector<Fault> found;
  const Verdict verdict = without_gil(run, [&](const RunOptions& options) {
    return verify(location, other, [&](const Fault& fault) { found.push_back(fault); }, options,
                  {values_only});
  });
  nb::list faults;
  for (const Fault& fault : found) {
    faults.append(nb::make_tuple(to_bytes(fault.object), to_message(fault.cause)));
  }
  return nb::make_tuple(faults, to_dict(verdict.stats));
}

}  // namespace

void bind_jobs(nb::module_& module) {
  nb::class_<Part>(module, "Part")
      .def(nb::init<std::int64_t, std::int64_t>())
      .def_static("parse", &parse_part);
  bind_copy_options(module);
  nb::class_<Pyramid>(module, "Pyramid")
      .def(nb::init<std::optional<int>, std::string, bool>(), nb::arg("levels").none(),
           nb::arg("voxel_size"), nb::arg("labels"));
  nb::class_<ExternallyWrittenCopy>(module, "ExternallyWrittenCopy")
      .def_static("begin", &begin_external_copy)
      .def("pending_arrays", &pending_arrays_of)
      .def("finish", &finish_external_copy);
  module.attr("STAGED_PREFIX") = to_bytes(kStagedPrefix);
  module.def("describe_source", &run_describe_source);
  module.def("erase_staged", [](const Location& location, const Run& run) {
    without_gil(run, [&](const RunOptions& run_options) {
      erase_staged(location, run_options);
      return true;
    });
  });
  module.def("parse_shape", &parse_shape);
  module.def("prepare_parts", &run_prepare);
  module.def("copy", &run_copy);
  module.def("plan", &run_plan);
  module.def("verify", &run_verify, nb::arg("location"), nb::arg("other").none(),
             nb::arg("values_only"), nb::arg("run"));
}

}  // namespace headrace::python
