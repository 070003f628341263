#include "format/tiff/range_coalescer.h"

#include <algorithm>

namespace headrace::tiff {
namespace {

class CoalescedObject final : public Object {
 public:
  CoalescedObject(std::unique_ptr<Object> file, std::vector<RangeCoalescer::Run> runs)
      : file_(std::move(file)), runs_(std::move(runs)) {}

  std::uint64_t size() const override { return runs_.back().start + runs_.back().range.size; }
  std::string tag() const override { return file_->tag(); }
  void read(std::uint64_t offset, MutableBytes out, Call& call) const override {
    for (auto run = std::ranges::upper_bound(runs_, offset, {}, &RangeCoalescer::Run::start) - 1;
         !out.empty(); ++run) {
      const std::uint64_t skip = offset - run->start;
      const std::size_t size = std::min<std::uint64_t>(out.size(), run->range.size - skip);
      file_->read(run->range.offset + skip, out.first(size), call);
      out = out.subspan(size);
      offset += size;
    }
  }

 private:
  std::unique_ptr<Object> file_;
  std::vector<RangeCoalescer::Run> runs_;
};

}  // namespace

ByteRange RangeCoalescer::add(ByteRange range) {
  if (runs_.empty()) {
    runs_.push_back({0, range});
  } else if (Run& last = runs_.back();
             range.offset >= last.range.end() && range.offset - last.range.end() <= gap_) {
    last.range.size = range.end() - last.range.offset;
  } else {
    runs_.push_back({last.start + last.range.size, range});
  }
  return {runs_.back().start + range.offset - runs_.back().range.offset, range.size};
}

std::unique_ptr<Object> RangeCoalescer::open(const Container& file, const OpenOptions& options,
                                             Call& call) && {
  if (runs_.size() == 1) return file.slice(runs_.front().range, options, call);
  auto object =
      std::make_unique<CoalescedObject>(file.slice({0, file.size()}, {}, call), std::move(runs_));
  const std::size_t size = std::min<std::uint64_t>(options.head.size(), object->size());
  object->read(options.from_end ? object->size() - size : 0, options.head.first(size), call);
  return object;
}

}  // namespace headrace::tiff
