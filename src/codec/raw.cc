#include "codec/raw.h"

#include <algorithm>

#include "base/fail.h"
#include "base/strings.h"

namespace headrace {
namespace {

// One page. Reading less from a file costs about as much.
constexpr std::size_t kGrain = 4 * kKiB;

void check_size(std::uint64_t found, std::size_t expected) {
  if (found == expected) return;
  fail(ErrorKind::damaged, "has {}, but an uncompressed chunk of this array has {}",
       counted(found, "byte"), expected);
}

class Raw final : public Codec {
 public:
  std::string name() const override { return "none"; }
  std::string label() const override { return "none"; }
  std::string configuration(Dialect /*dialect*/) const override { return "{}"; }
  std::size_t max_encoded(std::size_t size) const override { return size; }

  CodecTraits traits(std::size_t size) const override {
    return {.can_decode_part = true,
            .grain = std::min(size, kGrain),
            .scan_memory = Buffer::footprint(std::min(size, kMaxRawRun)),
            .decode_cost = 0.1,
            .encode_cost = 0.3};
  }

  std::size_t encode(Bytes in, bool /*split*/, MutableBytes out,
                     Workspace& /*workspace*/) const override {
    std::ranges::copy(in, out.begin());
    return in.size();
  }

  Bytes decode(Bytes in, std::size_t /*capacity*/, Workspace::Use /*use*/,
               Workspace& /*workspace*/) const override {
    return in;
  }

  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const override {
    ranges(
        input, wanted,
        [&](ByteRange run) {
          visit({.offset = run.offset,
                 .size = run.size,
                 .planes = {input.view(run, workspace).data()}});
        },
        workspace);
  }

  void ranges(const Input& input, const WantedRanges& wanted, RangeVisitor visit,
              Workspace& /*workspace*/) const override {
    check_size(input.size(), wanted.size);
    for_each_raw_run(wanted, visit);
  }

  bool check(Bytes in, std::size_t size, Workspace& /*workspace*/) const override {
    check_size(in.size(), size);
    return true;
  }
};

}  // namespace

CodecPointer raw_codec() { return std::make_shared<Raw>(); }

void for_each_raw_run(const WantedRanges& wanted, RangeVisitor visit) {
  const std::size_t grain = round_up(kGrain, wanted.value_size);
  for (std::size_t start = wanted.next(0); start < wanted.end;) {
    std::size_t end = start + grain;
    std::size_t next = wanted.next(end);
    while (next < std::min(wanted.end, end + grain) && next + grain - start <= kMaxRawRun) {
      end = next + grain;
      next = wanted.next(end);
    }
    visit({start, std::min(end, wanted.end) - start});
    start = next;
  }
}

}  // namespace headrace
