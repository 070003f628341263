#include "store/remote/bucket_store.h"

#include <condition_variable>
#include <set>

#include "base/fail.h"
#include "base/os/os.h"
#include "base/per_process.h"
#include "runtime/wait.h"
#include "store/remote/parallel.h"
#include "store/remote/remote_object.h"

namespace headrace::remote {
namespace {

// Keeps this process's threads from changing one object at the same time. Where a server ignores
// conditions, nothing else would stop one from writing between another's look and its write.
class KeyLock {
 public:
  KeyLock(const Bucket& bucket, std::string_view key, Call& call)
      : name_(fmt::format("{}/{}", bucket.identity(), key)) {
    std::unique_lock lock(all_.mutex);
    wait_until(lock, all_.freed, [&] { return all_.names.insert(name_).second; }, call);
  }
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;
  ~KeyLock() {
    const std::scoped_lock lock(all_.mutex);
    all_.names.erase(name_);
    all_.freed.notify_all();
  }

 private:
  struct Locked {
    std::mutex mutex;  // Guards `names`.
    std::condition_variable freed;
    std::set<std::string> names;
  };

  Locked& all_ = per_process<Locked>();
  const std::string name_;
};

Condition condition_of(const Expect& expect, const Bucket& bucket, std::string_view key) {
  if (!expect.conditional) return std::nullopt;
  if (expect.object == nullptr) return "";
  const std::string& version = version_of(*expect.object);
  if (version.empty() || version.starts_with("W/")) {
    fail(ErrorKind::unsupported,
         "{}: the server names no exact version of this object, so it cannot be changed safely",
         bucket.name(key));
  }
  return version;
}

class BucketDraft final : public Draft {
 public:
  BucketDraft(Bucket& bucket, std::string_view key, std::string_view staging, const Call& call)
      : bucket_(bucket), key_(key), staging_(staging), spool_(call) {}

  std::uint64_t start_with(const Object& old, std::uint64_t least, std::uint64_t most) override {
    const std::uint64_t size = bucket_.reusable(old.size(), least);
    if (size == 0 || size > most || version_of(old).empty()) return 0;
    start_ = {version_of(old), size};
    return size;
  }

  void write(std::uint64_t offset, Bytes data) override {
    spool_.write(offset - (start_ ? start_->size : 0), data);
  }

  bool commit(const Expect& expect, Call& call) override {
    HEADRACE_ASSERT(!start_ || !expect.conditional);
    const KeyLock lock(bucket_, key_, call);
    const auto put = [&](const net::Spool& spool, const std::optional<StoredStart>& start) {
      return bucket_.put({key_, spool, condition_of(expect, bucket_, key_),
                          fmt::format("{:016x}", os::random_number()), staging_, start},
                         call);
    };
    try {
      return put(spool_, start_);
    } catch (const Error& error) {
      if (!start_ || error.kind() == ErrorKind::interrupted) throw;
      // Not every compatible server can copy within itself.
      const auto old = open_object(bucket_, key_, {}, call);
      if (!old || version_of(*old) != start_->version) throw;
      net::Spool whole(call);
      join(*old, start_->size, whole, call);
      return put(whole, std::nullopt);
    }
  }

 private:
  void join(const Object& old, std::uint64_t size, net::Spool& whole, Call& call) const {
    // Each thread holds one piece, in the room that kTransportMemory leaves.
    constexpr std::uint64_t kPiece = 256 * kKiB;
    const std::uint64_t old_pieces = ceil_div(size, kPiece);
    const auto copy_piece = [&](std::size_t piece, Call& part) {
      const bool is_old = piece < old_pieces;
      const std::uint64_t at = (is_old ? piece : piece - old_pieces) * kPiece;
      std::vector<std::byte> bytes(std::min(kPiece, (is_old ? size : spool_.size()) - at));
      is_old ? old.read(at, bytes, part) : spool_.read(at, bytes);
      whole.write((is_old ? 0 : size) + at, bytes);
    };
    for_each_in_parallel(old_pieces + ceil_div(spool_.size(), kPiece), call, copy_piece);
  }

  Bucket& bucket_;
  const std::string key_;
  const std::string staging_;
  std::optional<StoredStart> start_;
  net::Spool spool_;  // What follows the start.
};

class BucketStore final : public Store {
 public:
  explicit BucketStore(std::unique_ptr<Bucket> bucket)
      : bucket_(std::move(bucket)), root_(bucket_->path().below()) {}

  bool remote() const override { return true; }
  StoreTraits traits() const override { return bucket_->traits(); }
  std::string name(std::string_view key) const override { return bucket_->name(key); }
  std::string identity() const override { return bucket_->identity(); }

  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override {
    return open_object(*bucket_, key, options, call);
  }

  bool list(const ListOptions& options, FunctionRef<bool(const Entry&)> visit,
            Call& call) override {
    const auto visit_page = [&](const Page& page) {
      for (const Page::Item& item : page.objects) {
        // Consoles make empty objects that stand for folders.
        if (item.name.ends_with('/')) continue;
        if (!visit({key_of(item.name), false, item.size, item.version})) return false;
      }
      for (const std::string& folder : page.folders) {
        const std::string_view key = key_of(folder);
        if (key.size() > 1 && !visit({key.substr(0, key.size() - 1), true})) return false;
      }
      return true;
    };
    return !for_each_page(options.prefix, options.recursive, visit_page, call);
  }

  std::unique_ptr<Draft> draft(std::string_view key, const DraftOptions& options,
                               Call& call) override {
    if (!bucket_->can_hold(key)) {
      fail(ErrorKind::invalid_argument, "{}: is a bucket, and cannot be an object", name(key));
    }
    return std::make_unique<BucketDraft>(*bucket_, key, options.staging, call);
  }

  bool erase(std::string_view key, const Expect& expect, Call& call) override {
    if (!bucket_->can_hold(key)) return expect.object == nullptr;
    const Condition condition = condition_of(expect, *bucket_, key);
    if (condition == "") return open(key, {}, call) == nullptr;
    const std::size_t slash = key.rfind('/');
    const std::string_view folder = key.substr(0, slash == std::string_view::npos ? 0 : slash);
    const bool sends_condition =
        condition && !bucket_->sole_writer() && bucket_->server_safety(folder, call).erasures;
    const KeyLock lock(*bucket_, key, call);
    if (condition) {
      const auto now = bucket_->standing(key, call);
      if (now && now->version != *condition) return false;
    }
    bucket_->forget_readable(key);
    const auto response =
        bucket_->send(bucket_->removal(key, sends_condition ? *condition : ""), call);
    if (response.ok()) return true;
    if (bucket_->denied(response)) {
      erasure_denied_ = true;
      if (const auto now = bucket_->standing(key, call); now && now->version.empty())
        return !condition;
    }
    if (bucket_->no_such_key(response)) return !condition || response.repeated;
    if (!condition || response.status != 412) bucket_->fail_with(response, "erase", key);
    if (!response.repeated) return false;
    const auto now = bucket_->standing(key, call);
    return now && now->version.empty();
  }

  void erase_folder(std::string_view folder, FunctionRef<bool(std::string_view)> doomed,
                    Call& call) override {
    // Sweeping a staging folder is a courtesy, which must not fail a job that may not list or
    // erase.
    const bool is_ours = folder.substr(folder.rfind('/') + 1).starts_with(".headrace-");
    const auto erase_page = [&](const Page& page) {
      std::vector<std::string> keys;
      for (const Page::Item& item : page.objects) {
        const std::string_view key = key_of(item.name);
        if (!key.empty() && doomed(key.substr(0, key.size() - (key.ends_with('/') ? 1 : 0)))) {
          keys.emplace_back(key);
        }
      }
      try {
        erase_keys(keys, call);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::permission || !is_ours) throw;
      }
      return true;
    };
    const std::string prefix = folder.empty() ? "" : std::string(folder) + '/';
    const auto refusal = for_each_page(prefix, true, erase_page, call);
    if (refusal && !is_ours) bucket_->fail_with(*refusal, "list", folder);
  }

  void erase_keys(const std::vector<std::string>& keys, Call& call) override {
    for (const std::string& key : keys) bucket_->forget_readable(key);
    const std::vector<std::string> left = bucket_->remove_batch(keys, call);
    for_each_in_parallel(left.size(), call, [&](std::size_t i, Call& part) {
      static_cast<void>(erase(left[i], Expect::anything(), part));
    });
  }

  WriteSafety write_safety(std::string_view folder, Call& call) override {
    WriteSafety safety =
        bucket_->sole_writer() ? WriteSafety() : bucket_->server_safety(folder, call);
    safety.erasures &= !erasure_denied_;
    return safety;
  }

 private:
  std::string_view key_of(std::string_view name) const { return name.substr(root_.size()); }

  // Returns the response if the service will not list.
  std::optional<net::Response> for_each_page(std::string_view prefix, bool recursive,
                                             FunctionRef<bool(const Page&)> visit, Call& call) {
    const std::string start = root_ + std::string(prefix);
    for (std::string token;;) {
      Page page;
      auto response = bucket_->list_page(start, recursive, token, page, call);
      if (!response.ok()) {
        const bool unable = response.status == 405 || response.status == 501;
        if (token.empty() && (unable || bucket_->denied(response))) return response;
        bucket_->fail_with(response, "list", prefix);
      }
      response = {};
      // What is outside the prefix must never be taken for ours, least of all to be erased.
      std::erase_if(page.objects, [&](auto& item) { return !item.name.starts_with(start); });
      std::erase_if(page.folders, [&](auto& folder) { return !folder.starts_with(start); });
      if (!visit(page) || page.next.empty()) return std::nullopt;
      if (page.next == token) {
        fail(ErrorKind::io, "{}: cannot list: the server repeats one page", name(prefix));
      }
      token = page.next;
    }
  }

  const std::unique_ptr<Bucket> bucket_;
  const std::string root_;
  std::atomic<bool> erasure_denied_ = false;
};

}  // namespace

std::shared_ptr<Store> make_bucket_store(std::unique_ptr<Bucket> bucket) {
  return std::make_shared<BucketStore>(std::move(bucket));
}

}  // namespace headrace::remote
