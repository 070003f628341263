#include "store/memory_store.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "base/fail.h"
#include "base/os/os.h"

namespace headrace {
namespace {

struct Blob {
  std::vector<std::byte> bytes;
  std::uint64_t generation = 0;
};

struct Namespace {
  std::mutex mutex;  // Guards all below. A fork waits for it, and the child inherits the objects.
  std::map<std::string, std::shared_ptr<const Blob>> objects;
  std::set<std::string> claims;
  // Starts at random, or a journal would mistake another process's objects for the same versions.
  std::uint64_t generation = os::random_number();
};

// Never destroyed, because threads may still use it during exit.
Namespace& shared_namespace = []() -> Namespace& {
  os::at_fork([] { shared_namespace.mutex.lock(); }, [] { shared_namespace.mutex.unlock(); },
              [] {
                shared_namespace.claims.clear();
                shared_namespace.generation = os::random_number();
                shared_namespace.mutex.unlock();
              });
  return *new Namespace;
}();

class MemoryObject final : public Object {
 public:
  explicit MemoryObject(std::shared_ptr<const Blob> blob) : blob_(std::move(blob)) {}

  const Blob* blob() const { return blob_.get(); }
  std::uint64_t size() const override { return blob_->bytes.size(); }
  std::string tag() const override { return std::to_string(blob_->generation); }

  void read(std::uint64_t offset, MutableBytes out, Call& call) const override {
    HEADRACE_ASSERT(offset + out.size() <= size());
    call.counters().read_requests += 1;
    call.counters().bytes_read += out.size();
    std::ranges::copy(Bytes(blob_->bytes).subspan(offset, out.size()), out.begin());
  }

 private:
  std::shared_ptr<const Blob> blob_;
};

// The caller must hold the namespace's mutex.
bool expectation_holds(const Expect& expect, const std::string& path) {
  if (!expect.conditional) return true;
  const auto found = shared_namespace.objects.find(path);
  if (found == shared_namespace.objects.end()) return expect.object == nullptr;
  return expect.object != nullptr &&
         static_cast<const MemoryObject*>(expect.object)->blob() == found->second.get();
}

class MemoryDraft final : public Draft {
 public:
  explicit MemoryDraft(std::string path) : path_(std::move(path)) {}

  void write(std::uint64_t offset, Bytes data) override {
    const std::scoped_lock lock(mutex_);
    bytes_.resize(std::max<std::size_t>(bytes_.size(), offset + data.size()));
    std::ranges::copy(data, MutableBytes(bytes_).subspan(offset).begin());
  }

  bool commit(const Expect& expect, Call& /*call*/) override {
    const std::scoped_lock lock(shared_namespace.mutex);
    if (!expectation_holds(expect, path_)) return false;
    shared_namespace.objects[path_] =
        std::make_shared<const Blob>(Blob{std::move(bytes_), ++shared_namespace.generation});
    return true;
  }

 private:
  const std::string path_;
  std::mutex mutex_;  // Guards bytes_.
  std::vector<std::byte> bytes_;
};

class MemoryClaim final : public Claim {
 public:
  explicit MemoryClaim(std::string path) : path_(std::move(path)) {}
  ~MemoryClaim() override {
    const std::scoped_lock lock(shared_namespace.mutex);
    shared_namespace.claims.erase(path_);
  }

 private:
  std::string path_;
};

class MemoryStore final : public Store {
 public:
  explicit MemoryStore(std::string_view root) {
    while (root.ends_with('/')) root.remove_suffix(1);
    while (root.starts_with('/')) root.remove_prefix(1);
    root_ = fmt::format("memory://{}", root);
    prefix_ = root.empty() ? root_ : root_ + '/';
  }

  std::string name(std::string_view key) const override { return key.empty() ? root_ : path(key); }
  std::string identity() const override { return root_; }

  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override {
    std::unique_lock lock(shared_namespace.mutex);
    const auto found = shared_namespace.objects.find(path(key));
    if (found == shared_namespace.objects.end()) return nullptr;
    auto object = std::make_unique<MemoryObject>(found->second);
    lock.unlock();
    const std::size_t size = std::min<std::uint64_t>(options.head.size(), object->size());
    if (size > 0) {
      object->read(options.from_end ? object->size() - size : 0, options.head.first(size), call);
    }
    return object;
  }

  bool list(const ListOptions& options, FunctionRef<bool(const Entry&)> visit,
            Call& call) override {
    const std::string start = path(options.prefix);
    // The mutex is released for each visit, which may use the store.
    for (std::string next = start;;) {
      call.check();
      std::unique_lock lock(shared_namespace.mutex);
      const auto found = shared_namespace.objects.lower_bound(next);
      if (found == shared_namespace.objects.end() || !found->first.starts_with(start)) return true;
      const auto [full, blob] = *found;
      lock.unlock();
      const std::size_t slash = options.recursive ? full.npos : full.find('/', start.size());
      const std::string key = full.substr(0, slash).substr(prefix_.size());
      const std::string version = std::to_string(blob->generation);
      if (!visit({key, slash != full.npos, blob->bytes.size(), version})) return true;
      // Continue after this key. For a folder, '0' is the character after '/', so it skips the
      // contents.
      next = path(key) + (slash == full.npos ? '\0' : '0');
    }
  }

  std::unique_ptr<Draft> draft(std::string_view key, const DraftOptions& /*options*/,
                               Call& /*call*/) override {
    return std::make_unique<MemoryDraft>(path(key));
  }

  bool erase(std::string_view key, const Expect& expect, Call& /*call*/) override {
    const std::scoped_lock lock(shared_namespace.mutex);
    if (!expectation_holds(expect, path(key))) return false;
    shared_namespace.objects.erase(path(key));
    return true;
  }

  void erase_folder(std::string_view folder, FunctionRef<bool(std::string_view)> should_erase,
                    Call& call) override {
    const std::string prefix = folder.empty() ? "" : std::string(folder) + '/';
    const auto visit = [&](const Entry& entry) {
      return !should_erase(entry.key) || erase(entry.key, Expect::anything(), call);
    };
    static_cast<void>(list({.prefix = prefix}, visit, call));
  }

  std::unique_ptr<Claim> claim(std::string_view staging, Call& /*call*/) override {
    const std::scoped_lock lock(shared_namespace.mutex);
    if (!shared_namespace.claims.insert(path(staging)).second) return nullptr;
    return std::make_unique<MemoryClaim>(path(staging));
  }

 private:
  std::string path(std::string_view key) const { return prefix_ + std::string(key); }

  std::string root_;
  std::string prefix_;
};

}  // namespace

std::shared_ptr<Store> open_memory_store(std::string_view root) {
  return std::make_shared<MemoryStore>(root);
}

}  // namespace headrace
