#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "call_scope.h"
#include "convert.h"
#include "headrace/detail/cache.h"
#include "headrace/detail/progress_text.h"
#include "headrace/detail/worker_share.h"
#include "headrace/text.h"

namespace headrace::python {
namespace {

Limits make_limits(std::optional<std::uint64_t> memory, std::optional<int> threads,
                   std::optional<bool> sync, const std::optional<nb::bytes>& scratch) {
  Limits limits = {.memory = memory, .threads = threads, .sync = sync};
  if (scratch) limits.scratch = to_string(*scratch);
  return limits;
}

Run make_run(const Limits& limits, nb::object progress, nb::object log, int min_level,
             bool interruptible, const std::optional<nb::bytes>& trace, nb::object poll) {
  return {limits,         std::move(progress),
          std::move(log), static_cast<LogLevel>(min_level),
          interruptible,  trace ? std::optional(to_string(*trace)) : std::nullopt,
          std::move(poll)};
}

void apply_worker_share(int workers, std::optional<std::uint64_t> memory,
                        std::optional<int> threads) {
  set_worker_share({workers, memory, threads});
}

void bind_run_options(nb::module_& module) {
  nb::class_<Limits>(module, "Limits")
      .def(nb::new_(&make_limits), nb::arg("memory").none(), nb::arg("threads").none(),
           nb::arg("sync").none(), nb::arg("scratch").none());
  nb::class_<Run>(module, "Run")
      .def(nb::new_(&make_run), nb::arg("limits"), nb::arg("progress").none(), nb::arg("log"),
           nb::arg("min_level"), nb::arg("interruptible"), nb::arg("trace").none() = nb::none(),
           nb::arg("poll").none() = nb::none());
  module.def("configure", &configure);
  module.def("default_memory", [] { return defaults().memory; });
  module.def("note_changes", &note_changes);
  module.def("count_changes", &count_changes);
  module.def("set_worker_share", &apply_worker_share, nb::arg("workers"), nb::arg("memory").none(),
             nb::arg("threads").none());
}

nb::str progress_line(ProgressText& text, std::string_view activity, std::uint64_t done,
                      std::uint64_t total, std::uint64_t skipped, std::uint64_t memory,
                      std::optional<int> columns) {
  return to_message(text.line({activity, done, total, skipped, memory}, columns));
}

void bind_text(nb::module_& module) {
  nb::class_<ProgressText>(module, "ProgressText")
      .def(nb::init<>())
      .def("line", &progress_line, nb::arg("activity"), nb::arg("done"), nb::arg("total"),
           nb::arg("skipped"), nb::arg("memory"), nb::arg("columns").none())
      .def("log_line_due", &ProgressText::log_line_due);
  module.def("parse_size", &parse_size);
  module.def("format_size", &format_size);
  module.def("printable", [](const nb::bytes& text) { return to_message(to_string(text)); });
  module.def("version", &version);
}

}  // namespace
}  // namespace headrace::python

NB_MODULE(_native, module) {
  namespace python = headrace::python;
  // Daemon threads rightly hold objects when the interpreter exits.
  nanobind::set_leak_warnings(false);
  python::bind_errors();
  python::bind_run_options(module);
  python::bind_text(module);
  python::bind_stats(module);
  python::bind_location(module);
  python::bind_array(module);
  python::bind_group(module);
  python::bind_image(module);
  python::bind_load(module);
  python::bind_pick(module);
  python::bind_preview(module);
  python::bind_stream(module);
  python::bind_jobs(module);
  python::bind_views(module);
  python::bind_xarray(module);
}
