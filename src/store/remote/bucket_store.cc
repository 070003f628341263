// The Store for any Bucket. bucket.h has the invariants of writing.

#include "base/fail.h"
#include "base/os/os.h"
#include "store/key_lock.h"
#include "store/remote/bucket.h"
#include "store/remote/parallel.h"
#include "store/remote/remote_object.h"

namespace headrace::remote {
namespace {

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

  std::uint64_t reuse_prefix(const Object& old, std::uint64_t min_size,
                             std::uint64_t max_size) override {
    const std::uint64_t size = bucket_.reusable_prefix_size(old.size(), min_size);
    if (size == 0 || size > max_size || version_of(old).empty()) return 0;
    reused_prefix_ = {version_of(old), size};
    return size;
  }

  void write(std::uint64_t offset, Bytes data) override {
    spool_.write(offset - (reused_prefix_ ? reused_prefix_->size : 0), data);
  }

  bool commit(const Expect& expect, Call& call) override {
    HEADRACE_ASSERT(!reused_prefix_ || !expect.conditional);
    const KeyLock lock(bucket_.identity(), key_, call);
    const auto put = [&](const Spool& spool, const std::optional<ReusedPrefix>& reused_prefix) {
      return bucket_.put({key_, spool, condition_of(expect, bucket_, key_),
                          fmt::format("{:016x}", os::random_number()), staging_, reused_prefix},
                         call);
    };
    try {
      return put(spool_, reused_prefix_);
    } catch (const Error& error) {
      if (!reused_prefix_ || error.kind() == ErrorKind::interrupted) throw;
      // Not every compatible server can copy within itself, so download the prefix and upload it
      // all.
      const auto old = open_object(bucket_, key_, {}, call);
      if (!old || version_of(*old) != reused_prefix_->version) throw;
      Spool whole(call);
      concatenate(*old, reused_prefix_->size, whole, call);
      return put(whole, std::nullopt);
    }
  }

 private:
  // Fills `whole` with the first `size` bytes of `old`, followed by the spool.
  void concatenate(const Object& old, std::uint64_t size, Spool& whole, Call& call) const {
    // Each thread holds one piece. They are small enough to fit within kTransportMemory.
    constexpr std::uint64_t kPiece = 256 * kKiB;
    const std::uint64_t old_pieces = ceil_div(size, kPiece);
    const auto copy_piece = [&](std::size_t piece, Call& task_call) {
      const bool is_old = piece < old_pieces;
      const std::uint64_t at = (is_old ? piece : piece - old_pieces) * kPiece;
      std::vector<std::byte> bytes(std::min(kPiece, (is_old ? size : spool_.size()) - at));
      if (is_old) {
        old.read(at, bytes, task_call);
      } else {
        spool_.read(at, bytes);
      }
      whole.write((is_old ? 0 : size) + at, bytes);
    };
    for_each_in_parallel(old_pieces + ceil_div(spool_.size(), kPiece), call, copy_piece);
  }

  Bucket& bucket_;
  const std::string key_;
  const std::string staging_;
  std::optional<ReusedPrefix> reused_prefix_;
  Spool spool_;  // The bytes after the reused prefix.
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
    const auto visit_page = [&](const ListingPage& page) {
      for (const ListingPage::Item& item : page.objects) {
        // The services' web consoles create empty objects that stand for folders.
        if (item.name.ends_with('/')) continue;
        const Entry entry = {.key = key_of(item.name), .size = item.size, .version = item.version};
        if (!visit(entry)) return false;
      }
      for (const std::string& folder : page.folders) {
        const std::string_view key = key_of(folder);
        if (key.size() > 1 && !visit({.key = key.substr(0, key.size() - 1), .is_folder = true}))
          return false;
      }
      return true;
    };
    return !for_each_page(options.prefix, options.recursive, visit_page, call);
  }

  std::unique_ptr<Draft> draft(std::string_view key, const DraftOptions& options,
                               Call& call) override {
    if (!bucket_->is_object_key(key)) {
      fail(ErrorKind::invalid_argument, "{}: is a bucket, and cannot be an object", name(key));
    }
    return std::make_unique<BucketDraft>(*bucket_, key, options.staging, call);
  }

  bool erase(std::string_view key, const Expect& expect, Call& call) override {
    if (!bucket_->is_object_key(key)) return expect.object == nullptr;
    const Condition condition = condition_of(expect, *bucket_, key);
    // If no object is expected, there is nothing to erase, and only the condition is checked.
    if (condition == "") return open(key, {}, call) == nullptr;
    const std::size_t slash = key.rfind('/');
    const std::string_view folder = key.substr(0, slash == std::string_view::npos ? 0 : slash);
    const bool sends_condition =
        condition && !bucket_->sole_writer() && bucket_->server_safety(folder, call).erasures;
    const KeyLock lock(bucket_->identity(), key, call);
    if (condition) {
      const auto now = bucket_->current_version(key, call);
      if (now && now->version != *condition) return false;
    }
    bucket_->forget_readable(key);
    const auto response =
        bucket_->send(bucket_->delete_request(key, sends_condition ? *condition : ""), call);
    if (response.ok()) return true;
    if (bucket_->denied(response)) {
      erasure_denied_ = true;
      // Being denied does not matter if the object is absent anyway.
      if (const auto now = bucket_->current_version(key, call); now && now->version.empty())
        return !condition;
    }
    // After a repeated request, an absent object may mean that the first attempt erased it.
    if (bucket_->no_such_key(response)) return !condition || response.repeated;
    if (!condition || response.status != 412) bucket_->fail_with(response, "erase", key);
    if (!response.repeated) return false;
    const auto now = bucket_->current_version(key, call);
    return now && now->version.empty();
  }

  void erase_folder(std::string_view folder, FunctionRef<bool(std::string_view)> should_erase,
                    Call& call) override {
    // Cleaning up a staging folder is optional, and must not fail a job that lacks the permission
    // to list or erase.
    const bool is_staging = folder.substr(folder.rfind('/') + 1).starts_with(".headrace-");
    const auto erase_page = [&](const ListingPage& page) {
      std::vector<std::string> keys;
      for (const ListingPage::Item& item : page.objects) {
        const std::string_view key = key_of(item.name);
        if (!key.empty() &&
            should_erase(key.substr(0, key.size() - (key.ends_with('/') ? 1 : 0)))) {
          keys.emplace_back(key);
        }
      }
      try {
        erase_keys(keys, call);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::permission || !is_staging) throw;
      }
      return true;
    };
    const std::string prefix = folder.empty() ? "" : std::string(folder) + '/';
    const auto refusal = for_each_page(prefix, /*recursive=*/true, erase_page, call);
    if (refusal && !is_staging) bucket_->fail_with(*refusal, "list", folder);
  }

  void erase_keys(const std::vector<std::string>& keys, Call& call) override {
    for (const std::string& key : keys) bucket_->forget_readable(key);
    const std::vector<std::string> left = bucket_->remove_batch(keys, call);
    for_each_in_parallel(left.size(), call, [&](std::size_t i, Call& task_call) {
      static_cast<void>(erase(left[i], Expect::anything(), task_call));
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

  // Returns nullopt after a listing, and the server's response if it cannot list or refuses to.
  std::optional<net::Response> for_each_page(std::string_view prefix, bool recursive,
                                             FunctionRef<bool(const ListingPage&)> visit,
                                             Call& call) {
    const std::string full_prefix = root_ + std::string(prefix);
    for (std::string token;;) {
      ListingPage page;
      auto response = bucket_->list_page(full_prefix, recursive, token, page, call);
      if (!response.ok()) {
        const bool unable = response.status == 405 || response.status == 501;
        if (token.empty() && (unable || bucket_->denied(response))) return response;
        bucket_->fail_with(response, "list", prefix);
      }
      response = {};
      // A faulty server may list names outside the prefix. They must never be visited, let alone
      // erased.
      std::erase_if(page.objects, [&](auto& item) { return !item.name.starts_with(full_prefix); });
      std::erase_if(page.folders, [&](auto& folder) { return !folder.starts_with(full_prefix); });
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
