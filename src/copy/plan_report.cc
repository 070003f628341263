#include "copy/plan_report.h"

#include "base/strings.h"
#include "headrace/text.h"

namespace headrace {
namespace {

std::uint64_t nearest_count(double estimate) {
  return static_cast<std::uint64_t>(std::min(estimate + 0.5, 1.8e19));
}

}  // namespace

void show_layout(const Metadata& metadata, const Shape& shape, Plan& plan) {
  plan.shape = shape;
  plan.type = metadata.type;
  plan.format = format_name(metadata.format);
  plan.chunks = metadata.grid.chunks.to_shape();
  plan.shards = metadata.shards();
  plan.codec = metadata.codecs.label_without_checksum();
  plan.method = "tiles";
}

void show_method(const Schedule& schedule, const Region& written, const std::vector<int>& axes,
                 Plan& plan) {
  plan.tile.clear();
  if (schedule.method == Schedule::Method::pass_through) {
    plan.method = "pass through";
    return;
  }
  if (schedule.method == Schedule::Method::spill) plan.method = "spill";
  for (const int axis : axes) {
    plan.tile.push_back(
        std::min(schedule.tile[axis], round_up(written.count[axis], written.grid.chunks[axis])));
  }
}

void add_costs(const Schedule& schedule, std::uint64_t baseline, Plan& plan) {
  add_memory(schedule, baseline, plan);
  plan.threads = std::max(plan.threads, schedule.concurrency.workers);
  plan.scratch = std::max(plan.scratch, schedule.scratch);
  plan.read_requests += nearest_count(schedule.read_requests);
  plan.bytes_decoded += nearest_count(schedule.bytes_decoded);
}

void add_memory(const Schedule& schedule, std::uint64_t baseline, Plan& plan) {
  plan.memory = std::max(plan.memory, baseline + nearest_count(schedule.concurrency.memory));
}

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
  line("layout",
       fmt::format("{}, chunks {}, {}, {}", plan.format, format_shape(plan.chunks),
                   plan.shards ? "shards " + format_shape(*plan.shards) : "no shards", plan.codec));
  std::string method = plan.method;
  if (!plan.tile.empty())
    method += (plan.method == "spill" ? ", then tiles of " : " of ") + format_shape(plan.tile);
  line("method", fmt::format("{}, on {}", method, counted(plan.threads, "thread")));
  line("memory", fmt::format("{} of {} allowed; it needs at least {} MiB", format_size(plan.memory),
                             format_size(plan.memory_limit), plan.minimum_memory / kMiB));
  line("objects", fmt::format("{}{}", plan.objects,
                              plan.objects_done > 0
                                  ? fmt::format(", of which {} are finished", plan.objects_done)
                                  : ""));
  line("requests", fmt::format("about {} reads, which decode {}", plan.read_requests,
                               format_size(plan.bytes_decoded)));
  line("scratch", plan.scratch > 0 ? format_size(plan.scratch) : "none");
  return text;
}

}  // namespace headrace
