// The text that shows a Plan to people.
#include "base/bytes.h"
#include "base/dims.h"
#include "base/strings.h"
#include "headrace/copy.h"
#include "headrace/text.h"

namespace headrace {

std::string to_string(const Plan& plan) {
  std::string text;
  const auto line = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{}{:<13}{}", text.empty() ? "" : "\n", label, printable(value));
  };
  const auto values = static_cast<std::uint64_t>(Dims(plan.shape).product());
  line("source", plan.source);
  line("destination", plan.destination);
  if (plan.arrays != 1 || plan.side_files > 0) {
    line("arrays", fmt::format("{} with {}, and {}", plan.arrays, format_size(plan.bytes),
                               counted(plan.side_files, "other file")));
  }
  if (plan.arrays == 0) return text;
  line(plan.arrays == 1 ? "values" : "largest",
       fmt::format("{} {}, {}", format_shape(plan.shape), plan.type.name(),
                   format_size(values * plan.type.size)));
  if (!plan.axes.empty()) line("axes", plan.axes);
  line("layout",
       fmt::format("{}, chunks {}, {}, {}", plan.format, format_shape(plan.chunks),
                   plan.shards ? "shards " + format_shape(*plan.shards) : "no shards", plan.codec));
  std::string method = plan.method;
  if (!plan.tile.empty())
    method += (plan.method == "spill" ? ", then tiles of " : " of ") + format_shape(plan.tile);
  line("method", fmt::format("{}, on {}", method, counted(plan.threads, "thread")));
  line("memory", fmt::format("{} of {} allowed; it needs at least {} MiB", format_size(plan.memory),
                             format_size(plan.memory_limit), plan.minimum_memory / kMiB));
  std::string objects = std::to_string(plan.objects);
  if (plan.objects_done > 0)
    objects += fmt::format(", of which {} are finished", plan.objects_done);
  line("objects", objects);
  line("requests", fmt::format("about {}, to decode {}", counted(plan.read_requests, "read"),
                               format_size(plan.bytes_decoded)));
  line("scratch", plan.scratch > 0 ? format_size(plan.scratch) : "none");
  return text;
}

}  // namespace headrace
