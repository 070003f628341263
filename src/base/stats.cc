#include "headrace/stats.h"

#include <fmt/format.h>

#include "headrace/text.h"

namespace headrace {

std::string to_json(const Stats& stats) {
  std::string sentence;
  for (const char letter : printable(stats.bottleneck)) {
    if (letter == '"' || letter == '\\') sentence += '\\';
    sentence += letter;
  }
  return fmt::format(
      R"({{"seconds": {:.6f}, "bytes_read": {}, "bytes_decoded": {}, "bytes_written": {}, )"
      R"("bytes_spilled": {}, "read_requests": {}, "objects_written": {}, "objects_skipped": {}, )"
      R"("chunks_passed_through": {}, "retries": {}, "peak_memory": {}, )"
      R"("storage_seconds": {:.6f}, "decode_seconds": {:.6f}, "encode_seconds": {:.6f}, )"
      R"("write_seconds": {:.6f}, "memory_seconds": {:.6f}, "bottleneck": "{}"}})",
      stats.seconds, stats.bytes_read, stats.bytes_decoded, stats.bytes_written,
      stats.bytes_spilled, stats.read_requests, stats.objects_written, stats.objects_skipped,
      stats.chunks_passed_through, stats.retries, stats.peak_memory, stats.storage_seconds,
      stats.decode_seconds, stats.encode_seconds, stats.write_seconds, stats.memory_seconds,
      sentence);
}

}  // namespace headrace
