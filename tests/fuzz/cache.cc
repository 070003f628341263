// A file of the disk cache. Whatever is written over it, a read gives the chunk's bytes or fails.
#include <algorithm>
#include <vector>

#include "base/fail.h"
#include "harness.h"
#include "store/disk_cache/cache_entry.h"

void headrace::fuzz::run(std::string_view input) {
  std::vector<std::byte> chunk(9000);
  for (std::size_t i = 0; i < chunk.size(); ++i) chunk[i] = static_cast<std::byte>(i % 251);
  const std::string path = fmt::format(
      "{}/headrace-fuzz-{:x}", os::environment("TMPDIR").value_or("/tmp"), os::random_number());
  const os::File file = os::File::create(path).value();
  CacheEntry::write(file, {.key = 1, .size = chunk.size()},
                    [&](std::uint64_t offset) { return Bytes(chunk).subspan(offset); });
  // The length of the first part says where the second is written.
  const std::size_t place = take_part(input).size();
  file.write(place, as_bytes(input));
  const auto entry = CacheEntry::open(path);
  os::remove_file(path);
  if (!entry || entry->header().key != 1 || entry->header().size != chunk.size()) return;
  for (const ByteRange range : {ByteRange{0, 9000}, {place, 700}, {4096, 4096}}) {
    std::vector<std::byte> out(range.size);
    if (range.end() > chunk.size() || !entry->read(range.offset, out)) continue;
    HEADRACE_ASSERT(std::ranges::equal(out, Bytes(chunk).subspan(range.offset, range.size)));
  }
}
