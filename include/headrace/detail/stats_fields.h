// What it takes to convert Stats to another language's values and back, without loss.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "headrace/stats.h"

namespace headrace {

// Calls `visit(name, pointer_to_member)` for each number in Stats, in the order of declaration.
template <typename Visit>
void for_each_stats_field(const Visit& visit) {
  visit("seconds", &Stats::seconds);
  visit("bytes_read", &Stats::bytes_read);
  visit("bytes_decoded", &Stats::bytes_decoded);
  visit("bytes_written", &Stats::bytes_written);
  visit("bytes_spilled", &Stats::bytes_spilled);
  visit("read_requests", &Stats::read_requests);
  visit("objects_written", &Stats::objects_written);
  visit("objects_skipped", &Stats::objects_skipped);
  visit("chunks_passed_through", &Stats::chunks_passed_through);
  visit("retries", &Stats::retries);
  visit("peak_memory", &Stats::peak_memory);
  visit("storage_seconds", &Stats::storage_seconds);
  visit("decode_seconds", &Stats::decode_seconds);
  visit("encode_seconds", &Stats::encode_seconds);
  visit("write_seconds", &Stats::write_seconds);
  visit("memory_seconds", &Stats::memory_seconds);
}

// Stats::evidence as opaque text, so that it can travel to another process that runs the same
// version. A null pointer and the empty text stand for each other.
std::string serialize_evidence(const std::shared_ptr<const Evidence>& evidence);
std::shared_ptr<const Evidence> deserialize_evidence(std::string_view text);

}  // namespace headrace
