#include "tools/resave/provenance.h"

#include <chrono>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/os/os.h"
#include "dataset/dataset_model.h"
#include "headrace/detail/url.h"
#include "headrace/text.h"
#include "node/array_state.h"
#include "runtime/settings.h"
#include "store/open_store.h"

namespace headrace {
namespace {

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// Returns the S3 endpoint, or an empty string for other stores. It is safe to publish, because a
// store refuses an endpoint with a password or a query.
std::string recorded_endpoint(const Location& location) {
  if (url_scheme(location.url) != "s3") return {};
  const auto given = location.options.find("endpoint");
  return given == location.options.end() || given->second.empty() ? "default" : given->second;
}

// Returns the total size of the chunks or shards below `prefix`, or null if the store cannot be
// listed.
Json listed_bytes(Store& store, const std::string& prefix, Call& call) {
  std::uint64_t bytes = 0;
  const auto add = [&](const Entry& entry) {
    const std::string_view name = base_name(entry.key);
    if (!name.starts_with('.') && !name.ends_with(".json")) bytes += entry.size;
    return true;
  };
  return store.list({.prefix = prefix, .details = true}, add, call) ? Json(bytes) : Json();
}

}  // namespace

Json creator_record(const std::optional<std::string>& notes) {
  return Json::object(
      {{"name", "headrace"}, {"version", version()}, {"notes", notes ? Json(*notes) : Json()}});
}

ChallengeStats::ChallengeStats(const Location& source, const Location& destination, Call& call)
    : input_(recorded_endpoint(source)),
      output_(recorded_endpoint(destination)),
      destination_(open_store(destination)),
      start_(seconds_since_1970()),
      threads_(call.options().threads.value_or(settings().threads)),
      call_(call) {}

void ChallengeStats::add_to(const copying::NewArray& array, Metadata& metadata) const {
  const double stop = seconds_since_1970();
  Json attributes = parse_json(metadata.attributes);
  attributes["_ome2024_ngff_challenge_stats"] =
      Json::object({{"input", input_},
                    {"output", output_},
                    {"start", start_},
                    {"stop", stop},
                    {"read", listed_bytes(*std::get<Array>(array.source).state().store, "", call_)},
                    {"written", listed_bytes(*destination_, array.path + '/', call_)},
                    {"elapsed", stop - start_},
                    {"threads", threads_},
                    {"cpu_count", std::thread::hardware_concurrency()},
                    {"sched_affinity", os::usable_cores()}});
  metadata.attributes = dump_json(attributes, -1, NonFinite::bare);
}

}  // namespace headrace
