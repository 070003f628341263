#include <nanobind/stl/string.h>

#include <type_traits>

#include "bindings.h"
#include "convert.h"
#include "headrace/detail/stats_fields.h"

namespace headrace::python {
namespace {

// The inverse of to_dict(), but for the sentence, which a sum makes anew.
Stats stats_from_dict(nb::handle fields) {
  Stats stats;
  for_each_stats_field([&](const char* name, auto field) {
    stats.*field = nb::cast<std::remove_reference_t<decltype(stats.*field)>>(fields[name]);
  });
  stats.evidence = deserialize_evidence(nb::cast<std::string>(fields["_evidence"]));
  return stats;
}

nb::dict sum_stats(const nb::iterable& parts) {
  Stats sum;
  for (const nb::handle part : parts) sum = sum + stats_from_dict(part);
  return to_dict(sum);
}

}  // namespace

nb::dict to_dict(const Stats& stats) {
  nb::dict fields;
  for_each_stats_field([&](const char* name, auto field) { fields[name] = stats.*field; });
  fields["bottleneck"] = to_message(stats.bottleneck);
  fields["_evidence"] = to_text(serialize_evidence(stats.evidence));
  return fields;
}

void bind_stats(nb::module_& module) {
  module.def("process_stats", [] { return to_dict(process_stats()); });
  module.def("sum_stats", &sum_stats);
}

}  // namespace headrace::python
