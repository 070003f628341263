#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "store/store.h"
#include "support/rng.h"

namespace headrace {

// Makes the call believe that its reads miss the page cache.
inline void simulate_cold_cache(Call& call) {
  while (!call.cache_misses().detected()) call.cache_misses().note_read(1, std::chrono::seconds(1));
}

// Makes one chosen operation fail. Several stores may share one.
class FaultInjector {
 public:
  enum class Kind {
    error,  // That operation fails.
    crash,  // It fails, and no later one has any effect.
  };

  // Lets this many more operations succeed, and makes the next one fail.
  void inject(std::int64_t operation, Kind kind);
  // Instead of failing, that operation waits for `other`, as if another process ran meanwhile.
  void interleave(std::int64_t operation, std::function<void()> other);
  // Cancels the fault, and ends a crash.
  void disarm();
  // Whether the chosen operation has been reached.
  bool triggered() const;
  bool crashed() const;
  // Counts an operation, and throws if it is to fail.
  void before_operation();

 private:
  mutable std::mutex mutex_;  // Guards all below.
  std::int64_t left_ = -1;
  Kind kind_ = Kind::error;
  bool triggered_ = false;
  std::function<void()> other_;
};

// A store in memory that knows what has been synced, records what is done to it, and fails on
// demand. It behaves as a disk does, or as a bucket.
class SimulatedStore final : public Store {
 public:
  explicit SimulatedStore(bool remote = false, std::shared_ptr<FaultInjector> faults =
                                                   std::make_shared<FaultInjector>());

  // A loss of power: each change that was not synced is kept or lost, and unsynced bytes are lost.
  void lose_power(Rng& rng);
  // All keys, including the temporary files of drafts.
  std::vector<std::string> keys() const;
  // How often each key was committed since the last call.
  std::map<std::string, int> take_commits();
  std::vector<std::byte> get(const std::string& key) const;
  void put(const std::string& key, std::vector<std::byte> bytes);
  int max_open_drafts() const;
  int syncs() const;

  bool can_list = true;
  std::string tag;  // That of every object.
  // Runs before each read of an object, and before each commit.
  std::function<void(const std::string& key)> before_read;
  std::function<void(const std::string& key)> before_commit;
  std::function<void(const std::string& key, ByteRange range)> on_read_ahead;

  bool remote() const override { return remote_; }
  std::string name(std::string_view key = {}) const override;
  std::string identity() const override { return root_; }
  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override;
  bool list(const ListOptions& options, FunctionRef<bool(const Entry&)> visit, Call& call) override;
  std::unique_ptr<Draft> draft(std::string_view key, const DraftOptions& options,
                               Call& call) override;
  bool erase(std::string_view key, const Expect& expect, Call& call) override;
  void erase_folder(std::string_view folder, FunctionRef<bool(std::string_view)> should_erase,
                    Call& call) override;
  void sync_drafts(std::span<Draft* const> drafts) override;
  void sync_keys(std::span<const std::string> keys) override;
  bool sync_all() override;

 private:
  struct File {
    std::vector<std::byte> bytes;
    std::uint64_t version = 0;
    bool synced = false;
  };
  using Files = std::map<std::string, std::shared_ptr<File>>;
  class SimulatedObject;
  class SimulatedDraft;

  // These need mutex_.
  std::shared_ptr<File> find(const std::string& key) const;
  bool holds(const Expect& expect, const std::string& key) const;
  void make_durable(const std::string& key);

  const bool remote_;
  const std::string root_;
  const std::shared_ptr<FaultInjector> faults_;
  mutable std::mutex mutex_;  // Guards all below.
  Files files_;
  Files durable_;
  std::map<std::string, int> commits_;
  std::uint64_t version_ = 0;
  int open_drafts_ = 0;
  int max_open_drafts_ = 0;
  int syncs_ = 0;
};

}  // namespace headrace
