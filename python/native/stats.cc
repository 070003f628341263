#include <nanobind/stl/string.h>

#include <chrono>
#include <optional>
#include <type_traits>

#include "bindings.h"
#include "convert.h"
#include "headrace/detail/stats_fields.h"
#include "headrace/detail/task_trace.h"

namespace headrace::python {
namespace {

// The inverse of to_dict().
Stats stats_from_dict(nb::handle fields) {
  Stats stats;
  for_each_stats_field([&](const char* name, auto field) {
    stats.*field = nb::cast<std::remove_reference_t<decltype(stats.*field)>>(fields[name]);
  });
  stats.bottleneck = nb::cast<std::string>(fields["bottleneck"]);
  stats.axes = nb::cast<std::string>(fields["axes"]);
  stats.evidence = deserialize_evidence(nb::cast<std::string>(fields["_evidence"]));
  return stats;
}

nb::dict sum_stats(const nb::iterable& parts) {
  Stats sum;
  for (const nb::handle part : parts) sum = sum + stats_from_dict(part);
  return to_dict(sum);
}

// Python closes it explicitly, since the file stays locked for as long as it is open.
class ClosableTaskTrace {
 public:
  explicit ClosableTaskTrace(const nb::bytes& path) : trace_(std::in_place, to_string(path)) {}

  // `start` is in seconds since the Unix epoch. Returns why the file ends early, or None.
  nb::object add(const std::string& name, const std::string& worker, double start,
                 nb::handle stats) const {
    using std::chrono::system_clock;
    if (!trace_) return nb::none();
    const auto since_epoch =
        std::chrono::duration_cast<system_clock::duration>(std::chrono::duration<double>(start));
    trace_->add(name, worker, system_clock::time_point(since_epoch), stats_from_dict(stats));
    const auto failure = trace_->failure();
    if (!failure) return nb::none();
    return to_message(*failure);
  }

  void close() { trace_.reset(); }

 private:
  std::optional<TaskTrace> trace_;
};

}  // namespace

nb::dict to_dict(const Stats& stats) {
  nb::dict fields;
  for_each_stats_field([&](const char* name, auto field) { fields[name] = stats.*field; });
  fields["bottleneck"] = to_message(stats.bottleneck);
  fields["axes"] = to_text(stats.axes);
  fields["_evidence"] = to_text(serialize_evidence(stats.evidence));
  return fields;
}

void bind_stats(nb::module_& module) {
  module.def("process_stats", [] { return to_dict(process_stats()); });
  module.def("sum_stats", &sum_stats);
  nb::class_<ClosableTaskTrace>(module, "TaskTrace")
      .def(nb::init<const nb::bytes&>())
      .def("add", &ClosableTaskTrace::add)
      .def("close", &ClosableTaskTrace::close);
}

}  // namespace headrace::python
