// key -> bytes. Every method blocks, is thread-safe, and throws an Error that names the object.
// A key is a path below the store's root, with '/' between its parts.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/function_ref.h"
#include "runtime/call.h"

namespace headrace {

// One version of a stored object. It never yields the bytes of another version: one on a local disk
// keeps the old bytes, and one on a network throws ErrorKind::changed. It must not outlive its
// store.
class Object {
 public:
  virtual ~Object() = default;

  virtual std::uint64_t size() const = 0;
  // Fills all of `out`, which must lie within size(). One request.
  virtual void read(std::uint64_t offset, MutableBytes out, Call& call) const = 0;

  // Differs between versions, as far as the store can tell them apart.
  virtual std::string tag() const { return {}; }
  // Stricter: equal only for equal bytes. Empty where the store cannot promise that, as for a file
  // so young that its successor could get the same time.
  virtual std::string version() const { return tag(); }
  // In seconds, by a server's clock.
  struct Dates {
    // Whether all that is stored from now on gets a later date, although these are rounded.
    bool settled() const { return opened - modified >= 2; }

    std::int64_t modified = 0;
    std::int64_t opened = 0;
  };
  virtual std::optional<Dates> dates() const { return std::nullopt; }
  // Whether every read() asks the store, and fails for certain if the object has been replaced.
  virtual bool checks_version() const { return false; }

  // Makes other writers' commits fail until this is destroyed, so that a merge which lost a race
  // can win the next one. False if someone else holds the object. A store without locks says true.
  virtual bool try_hold() { return true; }
};

struct OpenOptions {
  // Receives the object's first min(size, head.size()) bytes, in the request that opens it.
  MutableBytes head = {};
  // Its last bytes instead, also at the start of `head`.
  bool from_end = false;
};

// What must be at a key for a change to go ahead.
struct Expect {
  static Expect anything() { return {}; }
  // The version that `object` opened, or nothing at all if it is null.
  static Expect same_as(Object* object) { return {.conditional = true, .object = object}; }

  bool conditional = false;
  Object* object = nullptr;
  // Wait for a writer that holds the object. Not for a worker, which that writer may need.
  bool waits = false;
};

// An object in the making. Readers see nothing until commit(); destroying it earlier discards it.
class Draft {
 public:
  virtual ~Draft() = default;

  // Before any write: begins with the start of `old`, which is at the same key now, if the store
  // can do that without the bytes passing through here. Returns how many it took: from `least` to
  // `most`, or none.
  virtual std::uint64_t start_with(const Object& /*old*/, std::uint64_t /*least*/,
                                   std::uint64_t /*most*/) {
    return 0;
  }
  // Ranges may come in any order and from several threads. In the end they must leave no gap.
  virtual void write(std::uint64_t offset, Bytes data) = 0;
  // Ends the writing, and lets go of what it can while the draft waits for its commit.
  virtual void seal() {}
  // Makes the sealed draft the object, all at once. False if `expect` does not hold, or if another
  // writer holds the object.
  [[nodiscard]] virtual bool commit(const Expect& expect, Call& call) = 0;
};

struct DraftOptions {
  // A local store keeps the draft in this folder, so that erase_folder() finds what a killed
  // process left. Empty means beside the object.
  std::string_view staging = {};
  // The draft will be synced, so its write-back should start early.
  bool durable = false;
  // No other writer can be at the key, so an unconditional commit need not take the object's lock.
  bool uncontended = false;
  // Long writes whose bytes lie in memory as they will in the file's pages skip the page cache.
  bool direct = false;
};

struct Entry {
  std::string_view key;  // From the store's root, without a final '/'.
  bool is_folder = false;
  // Both may be left empty without ListOptions::details.
  std::uint64_t size = 0;
  std::string_view version = {};  // Changes whenever the object does.
};

struct ListOptions {
  // Only keys that start with this, such as "c/" or ".headrace-".
  std::string_view prefix = {};
  // All objects below, and no folders. Otherwise the objects and folders of the prefix's own level.
  bool recursive = true;
  bool details = false;
};

// Keeps other processes from running the same job, until it is destroyed or the process ends.
class Claim {
 public:
  virtual ~Claim() = default;
};

// What a store's answers are worth.
struct StoreTraits {
  // The user's word that nothing in it changes.
  bool immutable = false;
  // A listing shows every object that was stored before it began. Final once it has listed.
  bool lists_consistently = true;
  // An object's modification time is when it was stored here. A web server may instead give the
  // time of an older file that was moved into place.
  bool modified_is_upload_time = false;
};

// What a store does when writers race for one object.
struct WriteSafety {
  // A commit fails if its Expect does not hold. Otherwise the store only looks first.
  bool commits = true;
  // The same for erasing, which must also be allowed.
  bool erasures = true;
};

class Store {
 public:
  virtual ~Store() = default;

  // Whether requests are slow enough to need many in flight. A remote store spools drafts in the
  // call's scratch folder, and its commits are durable by themselves.
  virtual bool remote() const { return false; }
  virtual StoreTraits traits() const { return {}; }
  // What each open object, and each read in flight, takes beyond the caller's buffers.
  virtual std::size_t read_memory() const { return 0; }
  // Whether it lies inside a file that we only read.
  virtual bool read_only() const { return false; }
  // The object's path or URL for messages, free of secrets. The empty key gives the root.
  virtual std::string name(std::string_view key = {}) const = 0;
  // Equal for all spellings of one root, and followed by '/' at the start of those below it.
  virtual std::string identity() const = 0;
  // The root, if it is a folder on this machine.
  virtual std::optional<std::string> folder() const { return std::nullopt; }

  // Null if, and only if, the store says that there is no such object.
  virtual std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                                       Call& call) = 0;
  // Visits in any order, until `visit` returns false. Returns false, having visited nothing, if
  // the store cannot list or is not allowed to.
  [[nodiscard]] virtual bool list(const ListOptions& options, FunctionRef<bool(const Entry&)> visit,
                                  Call& call) = 0;

  // A read-only store throws ErrorKind::permission from these three.
  virtual std::unique_ptr<Draft> draft(std::string_view key, const DraftOptions& options,
                                       Call& call) = 0;
  // False as for Draft::commit(). Erasing nothing succeeds, unless an object was expected.
  [[nodiscard]] virtual bool erase(std::string_view key, const Expect& expect, Call& call) = 0;
  // Erases the objects below `folder` (empty for the root) whose key `doomed` picks, and the
  // empty folders that it picks, `folder` too but not the root. Never follows a link.
  virtual void erase_folder(std::string_view folder, FunctionRef<bool(std::string_view)> doomed,
                            Call& call) = 0;

  // Erases these objects, whatever a listing says of them.
  virtual void erase_keys(const std::vector<std::string>& keys, Call& call) {
    for (const std::string& key : keys) static_cast<void>(erase(key, Expect::anything(), call));
  }
  // Finding that out may take a few writes in `folder`.
  virtual WriteSafety write_safety(std::string_view /*folder*/, Call& /*call*/) { return {}; }

  // Makes the bytes of these sealed drafts durable. A large batch costs little more than one.
  virtual void sync_drafts(std::span<Draft* const> /*drafts*/) {}
  // Makes the commits and erasures at these keys durable.
  virtual void sync_keys(std::span<const std::string> /*keys*/) {}
  // Makes all that is in the store durable, whoever wrote it. False if that cannot be done.
  virtual bool sync_all() { return true; }

  // Takes the staging folder `staging`, making it if need be. Null if another claim has it. A store
  // without locks always grants it.
  virtual std::unique_ptr<Claim> claim(std::string_view /*staging*/, Call& /*call*/) {
    return std::make_unique<Claim>();
  }
};

// For a writer that is about to change part of an object. Throws ErrorKind::unsupported if that
// could undo another process's write.
void require_safe_merges(Store& store, Call& call);

}  // namespace headrace
