#include "headrace/stats.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <type_traits>

#include "base/json.h"
#include "headrace/detail/stats_fields.h"
#include "headrace/text.h"
#include "runtime/bottleneck.h"

namespace headrace {
namespace {

// Calls `visit` with a reference to each field, in a fixed order. `Self` is Evidence, const or not.
template <typename Self, typename Visit>
void for_each_evidence_field(Self& evidence, const Visit& visit) {
  const auto visit_all = [&](auto&... fields) { (visit(fields), ...); };
  auto& job = evidence.job;
  visit_all(job.bytes, job.chunk_bytes, job.workers, job.threads, job.requests_limited_by_memory,
            job.remote_source, job.remote_target, job.encode_cost);
  for (auto* traffic : {&evidence.reads, &evidence.writes}) {
    visit_all(traffic->requests, traffic->throttled, traffic->failed, traffic->seconds,
              traffic->latency_seconds, traffic->failed_seconds);
  }
  visit_all(evidence.largest, evidence.codec, evidence.sync_seconds, evidence.command_line);
}

}  // namespace

void add_numbers(Stats& sum, const Stats& more) {
  const std::uint64_t peak_memory = std::max(sum.peak_memory, more.peak_memory);
  for_each_stats_field([&](const char* /*name*/, auto field) { sum.*field += more.*field; });
  sum.peak_memory = peak_memory;
}

Stats operator+(const Stats& a, const Stats& b) {
  Stats sum = a;
  if (sum.axes.empty()) sum.axes = b.axes;
  add_numbers(sum, b);
  Evidence evidence = a.evidence ? *a.evidence : Evidence();
  if (b.evidence) evidence.add(*b.evidence);
  set_bottleneck(sum, std::move(evidence));
  return sum;
}

std::string to_json(const Stats& stats) {
  std::string text = "{";
  for_each_stats_field([&](const char* name, auto field) {
    const auto value = stats.*field;
    if constexpr (std::is_floating_point_v<decltype(value)>) {
      text += fmt::format(R"("{}": {:.6f}, )", name, value);
    } else {
      text += fmt::format(R"("{}": {}, )", name, value);
    }
  });
  return fmt::format(R"({}"bottleneck": {}}})", text, dump_json(printable(stats.bottleneck)));
}

std::string serialize_evidence(const std::shared_ptr<const Evidence>& evidence) {
  if (!evidence) return {};
  Json values = Json::array();
  for_each_evidence_field(*evidence, [&](const auto& field) { values.push_back(field); });
  return dump_json(values);
}

std::shared_ptr<const Evidence> deserialize_evidence(std::string_view text) {
  if (text.empty()) return nullptr;
  const Json values = parse_json(text);
  auto evidence = std::make_shared<Evidence>();
  std::size_t next = 0;
  for_each_evidence_field(*evidence, [&](auto& field) { values.at(next++).get_to(field); });
  return evidence;
}

}  // namespace headrace
