// An ExternalStore has neither versions nor conditional writes. This supplies both among the
// threads of one process: a write holds the key's KeyLock, and counts itself before and after. So
// an object is unchanged for as long as its count is the even number that it was opened at.
#include "store/external_store.h"

#include <atomic>
#include <map>
#include <mutex>

#include "base/fail.h"
#include "base/per_process.h"
#include "headrace/detail/external_store.h"
#include "runtime/memory_costs.h"
#include "runtime/parallel_for.h"
#include "store/key_lock.h"
#include "store/prefix_store.h"
#include "store/spool.h"

namespace headrace {
namespace {

// A listing is cut off after this many keys to erase, and begun again once they are gone.
constexpr std::size_t kKeysPerListing = 10'000;
constexpr std::size_t kConcurrentErasures = 32;
// The bytes of a transfer are in the store's own buffers and in the object that passes them.
constexpr int kTransferCopies = 2;

using WriteCount = std::shared_ptr<std::atomic<std::uint64_t>>;

// The counts of the objects that are open or being written. Thread-safe.
class WriteCounts {
 public:
  WriteCount of(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (counts_.size() > 2 * live_ + 64) {
      std::erase_if(counts_, [](const auto& item) { return item.second.expired(); });
      live_ = counts_.size();
    }
    auto& known = counts_[name];
    WriteCount count = known.lock();
    if (!count) known = count = std::make_shared<WriteCount::element_type>();
    return count;
  }

 private:
  std::mutex mutex_;  // Guards all below.
  std::map<std::string, std::weak_ptr<WriteCount::element_type>> counts_;
  std::size_t live_ = 0;  // How many were in use when the others were last removed.
};

class AdaptedStore final : public Store {
 public:
  AdaptedStore(std::string root, std::shared_ptr<ExternalStore> store, bool sole_writer)
      : root_(std::move(root)),
        store_(std::move(store)),
        traits_(store_->traits()),
        sole_writer_(sole_writer || traits_.is_private) {}

  bool remote() const override { return true; }
  StoreTraits traits() const override {
    return {.lists_consistently = traits_.is_private,
            .has_versions = false,
            .needs_metadata_first = traits_.needs_metadata_first,
            .transfer_copies = kTransferCopies};
  }
  std::string name(std::string_view key) const override {
    return fmt::format("{}{}{}", root_.substr(0, root_.find('~')), key.empty() ? "" : "/", key);
  }
  std::string identity() const override { return root_; }
  WriteSafety write_safety(std::string_view /*folder*/, Call& /*call*/) override {
    return {.commits = sole_writer_ || traits_.read_only};
  }

  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override {
    auto object = std::make_unique<AdaptedObject>(*this, key);
    try {
      return object->open(options, call) ? std::move(object) : nullptr;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::changed) throw;
    }
    const KeyLock lock(root_, key, call);
    return object->open(options, call) ? std::move(object) : nullptr;
  }

  bool list(const ListOptions& options, FunctionRef<bool(const Entry&)> visit,
            Call& call) override {
    const std::string prefix(options.prefix);
    const ExternalStore::NextPage next = store_->list(prefix, options.recursive, options.details);
    if (!next) return false;
    for (std::vector<ExternalStore::Entry> page;;) {
      request(prefix, call, [&](const auto& poll) { page = next(poll); });
      if (page.empty()) return true;
      for (const ExternalStore::Entry& entry : page) {
        if (!visit({entry.key, entry.is_folder, entry.size})) return true;
      }
    }
  }

  std::unique_ptr<Draft> draft(std::string_view key, const DraftOptions& /*options*/,
                               Call& call) override {
    require_writable();
    return std::make_unique<AdaptedDraft>(*this, key, call);
  }

  bool erase(std::string_view key, const Expect& expect, Call& call) override {
    require_writable();
    return change(key, expect, call,
                  [&](const auto& poll) { store_->erase(std::string(key), poll); });
  }

  void erase_keys(const std::vector<std::string>& keys, Call& call) override {
    const ExtraThreads threads(std::min(keys.size(), kConcurrentErasures), kRequestMemory,
                               call.memory_limit(), call);
    parallel_for(keys.size(), threads.width(), call,
                 [&](std::size_t at) { erase(keys[at], Expect::anything(), call); });
  }

  void erase_folder(std::string_view folder, FunctionRef<bool(std::string_view)> should_erase,
                    Call& call) override {
    const std::string prefix = folder.empty() ? "" : std::string(folder) + '/';
    for (std::vector<std::string> previous, keys;; previous = std::exchange(keys, {})) {
      const auto note = [&](const Entry& entry) {
        if (should_erase(entry.key)) keys.emplace_back(entry.key);
        return keys.size() < kKeysPerListing;
      };
      static_cast<void>(list({.prefix = prefix}, note, call));
      if (!keys.empty() && keys == previous)
        fail(ErrorKind::io, "{}: is still listed after it was erased", name(keys.front()));
      erase_keys(keys, call);
      if (keys.size() < kKeysPerListing) return;
    }
  }

 private:
  using Request = FunctionRef<void(const ExternalStore::Poll&)>;

  class AdaptedObject final : public Object {
   public:
    AdaptedObject(const AdaptedStore& store, std::string_view key)
        : store_(store), key_(key), count_(store.write_count(key)) {}

    // Returns false if the object is absent.
    bool open(const OpenOptions& options, Call& call) {
      opened_at_ = *count_;
      std::optional<std::uint64_t> size;
      read_unchanged(call, [&](const auto& poll) {
        size = store_.store_->open(key_, options.head, options.from_end, poll);
      });
      size_ = size.value_or(0);
      call.counters().bytes_read += std::min<std::uint64_t>(size_, options.head.size());
      return size.has_value();
    }
    bool is_current() const { return *count_ == opened_at_ && opened_at_ % 2 == 0; }

    std::uint64_t size() const override { return size_; }
    void read(std::uint64_t offset, MutableBytes out, Call& call) const override {
      if (out.empty()) return;
      bool is_whole = false;
      read_unchanged(
          call, [&](const auto& poll) { is_whole = store_.store_->read(key_, offset, out, poll); });
      if (!is_whole) fail_changed();
      call.counters().bytes_read += out.size();
    }

   private:
    void read_unchanged(Call& call, Request read) const {
      call.counters().read_requests += 1;
      try {
        store_.request(key_, call, read);
      } catch (const Error& error) {
        // A store may refuse a range that the new object lacks.
        if (is_current() || error.kind() == ErrorKind::interrupted) throw;
      }
      if (!is_current()) fail_changed();
    }
    [[noreturn]] void fail_changed() const {
      fail(ErrorKind::changed, "{}: changed while it was being read", store_.name(key_));
    }

    const AdaptedStore& store_;
    const std::string key_;
    const WriteCount count_;
    std::uint64_t opened_at_ = 0;
    std::uint64_t size_ = 0;
  };

  class AdaptedDraft final : public Draft {
   public:
    AdaptedDraft(AdaptedStore& store, std::string_view key, const Call& call)
        : store_(store), key_(key), spool_(call) {}

    void write(std::uint64_t offset, Bytes data) override { spool_.write(offset, data); }
    bool commit(const Expect& expect, Call& call) override {
      return store_.change(key_, expect, call, [&](const auto& poll) {
        store_.store_->write(
            key_, spool_.size(), [&](MutableBytes out) { spool_.read(0, out); }, poll);
      });
    }

   private:
    AdaptedStore& store_;
    const std::string key_;
    Spool spool_;
  };

  WriteCount write_count(std::string_view key) const {
    return per_process<WriteCounts>().of(fmt::format("{}/{}", root_, key));
  }

  void require_writable() const {
    if (traits_.read_only) fail(ErrorKind::permission, "{}: is a read-only store", name({}));
  }

  void request(std::string_view key, Call& call, Request send) const {
    call.check();
    try {
      send([&] { call.check(); });
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) throw;
      rethrow_with_name(name(key), error);
    }
  }

  // Returns false if `expect` does not hold.
  bool change(std::string_view key, const Expect& expect, Call& call, Request write) {
    const KeyLock lock(root_, key, call);
    if (expect.object != nullptr && !static_cast<AdaptedObject*>(expect.object)->is_current())
      return false;
    if (expect.conditional && expect.object == nullptr && AdaptedObject(*this, key).open({}, call))
      return false;
    const WriteCount count = write_count(key);
    ++*count;
    try {
      request(key, call, write);
    } catch (...) {
      ++*count;
      throw;
    }
    ++*count;
    return true;
  }

  const std::string root_;
  const std::shared_ptr<ExternalStore> store_;
  const ExternalStore::Traits traits_;
  const bool sole_writer_;
};

}  // namespace

std::shared_ptr<Store> open_external_store(std::string_view rest, const Location& location) {
  while (rest.ends_with('/')) rest.remove_suffix(1);
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  const std::string root = fmt::format("store://{}", rest.substr(0, slash));
  bool sole_writer = false;
  for (const auto& [key, value] : location.options) {
    if (key != "sole_writer" || (value != "true" && value != "false")) {
      fail(ErrorKind::invalid_argument,
           "{}: takes no storage option but sole_writer=true. Give '{:.80}' to the store itself.",
           root.substr(0, root.find('~')), key);
    }
    sole_writer = value == "true";
  }
  return store_below(std::make_shared<AdaptedStore>(root, location.store, sole_writer),
                     rest.substr(std::min(slash + 1, rest.size())));
}

}  // namespace headrace
