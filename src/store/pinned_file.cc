#include "store/pinned_file.h"

#include <algorithm>

#include "base/fail.h"
#include "base/strings.h"

namespace headrace {
namespace {

// Enough to recognise a format by its signature, without a second request.
constexpr std::size_t kStartSize = 1 * kKiB;
// A remote page is larger because a request costs far more than its bytes do.
constexpr std::size_t kLocalPage = 4 * kKiB;
constexpr std::size_t kRemotePage = 128 * kKiB;
// Parsers move between a few places in a file. A remote reader's pages take at most 2 MiB.
constexpr std::size_t kMaxCachedPages = 16;

void require_within(const PinnedFile& file, ByteRange range) {
  if (range.offset <= file.size() && range.size <= file.size() - range.offset) return;
  fail(ErrorKind::damaged, "{}: has {}, but {} more are expected at byte {} (truncated upload?)",
       file.name(), counted(file.size(), "byte"), range.size, range.offset);
}

std::size_t default_page_size(const PinnedFile& file) {
  return file.remote() ? kRemotePage : kLocalPage;
}

class Slice final : public Object {
 public:
  Slice(std::shared_ptr<Store> store, std::shared_ptr<const Object> whole, ByteRange range)
      : store_(std::move(store)), whole_(std::move(whole)), range_(range) {}

  std::uint64_t size() const override { return range_.size; }
  std::string tag() const override { return whole_->tag(); }
  std::string version() const override { return store_->remote() ? whole_->version() : tag(); }
  void read(std::uint64_t offset, MutableBytes out, Call& call) const override {
    HEADRACE_ASSERT(offset + out.size() <= size());
    whole_->read(range_.offset + offset, out, call);
  }
  void read_ahead(ByteRange range) const override {
    whole_->read_ahead({range_.offset + range.offset, range.size});
  }

 private:
  std::shared_ptr<Store> store_;  // First, so that it outlives its object.
  std::shared_ptr<const Object> whole_;
  ByteRange range_;
};

}  // namespace

std::optional<PinnedFile> PinnedFile::open(std::shared_ptr<Store> store, std::string key,
                                           Call& call) {
  std::vector<std::byte> start(kStartSize);
  std::unique_ptr<Object> object = store->open(key, {.head = start}, call);
  if (!object) return std::nullopt;
  start.resize(std::min<std::uint64_t>(start.size(), object->size()));
  PinnedFile file;
  file.store_ = std::move(store);
  file.key_ = std::move(key);
  file.size_ = object->size();
  file.tag_ = object->tag();
  file.start_ = std::make_shared<std::vector<std::byte>>(std::move(start));
  if (!file.store_->folder() && !file.store_->read_only()) file.kept_open_ = std::move(object);
  return file;
}

std::string PinnedFile::version() const { return fmt::format("{} {}", size_, tag_); }

std::string PinnedFile::checked_version(Call& call) const {
  reopen(call);
  return version();
}

std::unique_ptr<Object> PinnedFile::reopen(Call& call) const {
  std::unique_ptr<Object> object = store_->open(key_, {}, call);
  if (!object || object->size() != size_ || object->tag() != tag_) {
    fail(ErrorKind::changed, "{}: has changed since it was opened. Open it again.", name());
  }
  return object;
}

std::shared_ptr<const Object> PinnedFile::object(Call& call) const {
  return kept_open_ ? kept_open_ : reopen(call);
}

std::unique_ptr<Object> PinnedFile::slice(ByteRange range, const OpenOptions& options,
                                          Call& call) const {
  require_within(*this, range);
  auto part = std::make_unique<Slice>(store_, object(call), range);
  const std::size_t size = std::min<std::uint64_t>(options.head.size(), range.size);
  if (size > 0)
    part->read(options.from_end ? range.size - size : 0, options.head.first(size), call);
  return part;
}

PagedReader::PagedReader(const PinnedFile& file, Call& call, std::size_t page_size)
    : file_(file),
      object_(file.object(call)),
      page_size_(page_size > 0 ? page_size : default_page_size(file)),
      pages_(kMaxCachedPages) {}

void PagedReader::read(std::uint64_t offset, MutableBytes out, Call& call) {
  require_within(file_, {offset, out.size()});
  if (out.size() > page_size_) return object_->read(offset, out, call);
  while (!out.empty()) {
    const std::size_t within_page = offset % page_size_;
    const Bytes rest = Bytes(page_at(offset - within_page, call)).subspan(within_page);
    const std::size_t size = std::min(rest.size(), out.size());
    std::ranges::copy(rest.first(size), out.begin());
    out = out.subspan(size);
    offset += size;
  }
}

const PagedReader::Page& PagedReader::page_at(std::uint64_t offset, Call& call) {
  if (const Page* cached = pages_.find(offset)) return *cached;
  call.check();
  Page page(std::min<std::uint64_t>(page_size_, file_.size() - offset));
  object_->read(offset, page, call);
  pages_.insert(offset, std::move(page));
  return *pages_.find(offset);
}

}  // namespace headrace
