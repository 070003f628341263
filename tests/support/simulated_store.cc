#include "support/simulated_store.h"

#include <algorithm>
#include <set>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/os/os.h"

namespace headrace {

void FaultInjector::inject(std::int64_t operation, Kind kind) {
  const std::scoped_lock lock(mutex_);
  left_ = operation;
  kind_ = kind;
  triggered_ = false;
  other_ = nullptr;
}

void FaultInjector::interleave(std::int64_t operation, std::function<void()> other) {
  inject(operation, Kind::error);
  const std::scoped_lock lock(mutex_);
  other_ = std::move(other);
}

void FaultInjector::disarm() { inject(-1, Kind::error); }

bool FaultInjector::triggered() const {
  const std::scoped_lock lock(mutex_);
  return triggered_;
}

bool FaultInjector::crashed() const {
  const std::scoped_lock lock(mutex_);
  return triggered_ && kind_ == Kind::crash;
}

void FaultInjector::before_operation() {
  std::unique_lock lock(mutex_);
  if (left_-- != 0 && !(triggered_ && kind_ == Kind::crash)) return;
  triggered_ = true;
  if (!other_) fail(ErrorKind::io, "an injected fault");
  const std::function<void()> other = std::exchange(other_, nullptr);
  lock.unlock();
  std::thread(other).join();
}

class SimulatedStore::SimulatedObject final : public Object {
 public:
  SimulatedObject(SimulatedStore& store, std::string key, std::shared_ptr<File> opened)
      : file(std::move(opened)), store_(store), key_(std::move(key)) {}

  std::uint64_t size() const override { return file->bytes.size(); }
  std::string tag() const override { return store_.tag; }
  bool checks_version() const override { return store_.remote_; }

  void read(std::uint64_t offset, MutableBytes out, Call& call) const override {
    if (store_.before_read) store_.before_read(key_);
    store_.faults_->before_operation();
    const std::scoped_lock lock(store_.mutex_);
    if (store_.remote_ && store_.find(key_) != file)
      fail(ErrorKind::changed, "{}: was replaced", key_);
    copy(offset, out, call);
  }

  void read_ahead(ByteRange range) const override {
    HEADRACE_ASSERT(range.end() <= size());
    if (store_.on_read_ahead) store_.on_read_ahead(key_, range);
  }

  void copy(std::uint64_t offset, MutableBytes out, Call& call) const {
    HEADRACE_ASSERT(offset + out.size() <= size());
    call.counters().read_requests += 1;
    call.counters().bytes_read += out.size();
    if (!out.empty()) std::memcpy(out.data(), &file->bytes[offset], out.size());
  }

  const std::shared_ptr<File> file;

 private:
  SimulatedStore& store_;
  const std::string key_;
};

class SimulatedStore::SimulatedDraft final : public Draft {
 public:
  // Needs the store's mutex.
  SimulatedDraft(SimulatedStore& store, std::string_view key, std::string_view staging)
      : store_(store),
        key_(key),
        spool_(fmt::format("{}{}.{}.partial",
                           staging.empty() ? key.substr(0, key.rfind('/') + 1) : staging,
                           staging.empty() ? "" : "/", ++store.version_)) {
    file->version = store.version_;
    if (!store.remote_) store.files_[spool_] = file;
    store.max_open_drafts_ = std::max(store.max_open_drafts_, ++store.open_drafts_);
  }

  ~SimulatedDraft() override {
    const std::scoped_lock lock(store_.mutex_);
    if (!sealed_) --store_.open_drafts_;
    if (!store_.faults_->crashed()) store_.files_.erase(spool_);
  }

  void write(std::uint64_t offset, Bytes data) override {
    store_.faults_->before_operation();
    const std::scoped_lock lock(store_.mutex_);
    file->bytes.resize(std::max<std::size_t>(file->bytes.size(), offset + data.size()));
    std::memcpy(&file->bytes[offset], data.data(), data.size());
  }

  void seal() override {
    store_.faults_->before_operation();
    const std::scoped_lock lock(store_.mutex_);
    if (!std::exchange(sealed_, true)) --store_.open_drafts_;
  }

  bool commit(const Expect& expect, Call& /*call*/) override {
    if (store_.before_commit) store_.before_commit(key_);
    store_.faults_->before_operation();
    const std::scoped_lock lock(store_.mutex_);
    if (!store_.holds(expect, key_)) return false;
    store_.files_.erase(spool_);
    store_.files_[key_] = file;
    ++store_.commits_[key_];
    file->synced |= store_.remote_;
    if (store_.remote_) store_.make_durable(key_);
    return true;
  }

  const std::shared_ptr<File> file = std::make_shared<File>();

 private:
  SimulatedStore& store_;
  const std::string key_;
  const std::string spool_;
  bool sealed_ = false;
};

SimulatedStore::SimulatedStore(bool remote, std::shared_ptr<FaultInjector> faults)
    : remote_(remote),
      root_(fmt::format("simulated://{:x}", os::random_number())),
      faults_(std::move(faults)) {}

std::string SimulatedStore::name(std::string_view key) const {
  return key.empty() ? root_ : fmt::format("{}/{}", root_, key);
}

std::shared_ptr<SimulatedStore::File> SimulatedStore::find(const std::string& key) const {
  const auto found = files_.find(key);
  return found == files_.end() ? nullptr : found->second;
}

bool SimulatedStore::holds(const Expect& expect, const std::string& key) const {
  if (!expect.conditional) return true;
  return find(key) ==
         (expect.object == nullptr ? nullptr : static_cast<SimulatedObject*>(expect.object)->file);
}

void SimulatedStore::make_durable(const std::string& key) {
  durable_.erase(key);
  if (auto file = find(key)) durable_[key] = std::move(file);
}

void SimulatedStore::lose_power(Rng& rng) {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> all;
  for (const Files* files : {&files_, &durable_}) {
    for (const auto& entry : *files) all.insert(entry.first);
  }
  for (const std::string& key : all) {
    if (rng.one_in(2)) make_durable(key);
  }
  files_ = durable_;
  for (const auto& [key, file] : files_) {
    if (!std::exchange(file->synced, true))
      file->bytes.assign(file->bytes.size() / 2, std::byte{0});
  }
}

std::vector<std::string> SimulatedStore::keys() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> all;
  for (const auto& entry : files_) all.push_back(entry.first);
  return all;
}

std::map<std::string, int> SimulatedStore::take_commits() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(commits_, [](const auto& entry) { return entry.first.starts_with(".headrace-"); });
  return std::exchange(commits_, {});
}

std::vector<std::byte> SimulatedStore::get(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  return files_.at(key)->bytes;
}

void SimulatedStore::put(const std::string& key, std::vector<std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  durable_[key] = files_[key] = std::make_shared<File>(File{std::move(bytes), ++version_, true});
}

int SimulatedStore::max_open_drafts() const {
  const std::scoped_lock lock(mutex_);
  return max_open_drafts_;
}

int SimulatedStore::syncs() const {
  const std::scoped_lock lock(mutex_);
  return syncs_;
}

std::unique_ptr<Object> SimulatedStore::open(std::string_view key, const OpenOptions& options,
                                             Call& call) {
  faults_->before_operation();
  const std::scoped_lock lock(mutex_);
  auto file = find(std::string(key));
  if (!file) return nullptr;
  auto object = std::make_unique<SimulatedObject>(*this, std::string(key), std::move(file));
  const std::size_t size = std::min<std::uint64_t>(options.head.size(), object->size());
  object->copy(options.from_end ? object->size() - size : 0, options.head.first(size), call);
  return object;
}

bool SimulatedStore::list(const ListOptions& options, FunctionRef<bool(const Entry&)> visit,
                          Call& /*call*/) {
  faults_->before_operation();
  if (!can_list) return false;
  std::unique_lock lock(mutex_);
  const Files files = files_;
  lock.unlock();
  std::string last;
  for (const auto& [full, file] : files) {
    if (!full.starts_with(options.prefix)) continue;
    const std::size_t slash =
        options.recursive ? std::string::npos : full.find('/', options.prefix.size());
    const std::string key = full.substr(0, slash);
    if (std::exchange(last, key) == key) continue;
    const std::uint64_t size = options.details ? file->bytes.size() : 0;
    if (!visit({key, slash != std::string::npos, size, std::to_string(file->version)})) break;
  }
  return true;
}

std::unique_ptr<Draft> SimulatedStore::draft(std::string_view key, const DraftOptions& options,
                                             Call& /*call*/) {
  faults_->before_operation();
  const std::scoped_lock lock(mutex_);
  return std::make_unique<SimulatedDraft>(*this, key, options.staging);
}

bool SimulatedStore::erase(std::string_view key, const Expect& expect, Call& /*call*/) {
  faults_->before_operation();
  const std::scoped_lock lock(mutex_);
  const std::string name(key);
  if (!holds(expect, name)) return false;
  files_.erase(name);
  if (remote_) make_durable(name);
  return true;
}

void SimulatedStore::erase_folder(std::string_view folder,
                                  FunctionRef<bool(std::string_view)> should_erase, Call& call) {
  faults_->before_operation();
  for (const std::string& key : keys()) {
    if ((folder.empty() || key.starts_with(std::string(folder) + "/")) && should_erase(key)) {
      static_cast<void>(erase(key, Expect::anything(), call));
    }
  }
}

void SimulatedStore::sync_drafts(std::span<Draft* const> drafts) {
  faults_->before_operation();
  const std::scoped_lock lock(mutex_);
  ++syncs_;
  for (Draft* draft : drafts) static_cast<SimulatedDraft*>(draft)->file->synced = true;
}

void SimulatedStore::sync_keys(std::span<const std::string> keys) {
  faults_->before_operation();
  const std::scoped_lock lock(mutex_);
  ++syncs_;
  for (const std::string& key : keys) make_durable(key);
}

bool SimulatedStore::sync_all() {
  faults_->before_operation();
  const std::scoped_lock lock(mutex_);
  ++syncs_;
  for (const auto& entry : files_) entry.second->synced = true;
  durable_ = files_;
  return true;
}

}  // namespace headrace
