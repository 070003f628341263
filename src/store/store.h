// The interface of a key-value store: a folder, memory, a web server, a bucket or a zip archive.
//
// A key is a path below the store's root, with '/' between its parts. Store::open() gives an
// Object, which reads one version of a value. Store::draft() gives a Draft, which replaces a value
// atomically when it is committed. An Expect makes a commit conditional, so that a writer can read,
// modify and write without losing another writer's change (see retry_on_conflict.h).
//
// Every method blocks, is thread-safe, and reports failure by throwing an Error that names the
// object. A method that takes a Call must not wait for long without checking it for interrupts, and
// adds its reads to the call's counters.
//
// To add a store:
// - Implement Store, Object and Draft. Only the pure virtual methods are required, and
//   memory_store.cc is the shortest example. A store inside a file derives from ReadOnlyStore. One
//   that speaks HTTP implements remote::Service or remote::Bucket instead, and gets retries and
//   ranged reads from them.
// - Give it a URL scheme in open_store.cc.
// - Add it to tests/store/conformance_test.cc, which checks the promises of this header.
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
#include "headrace/location.h"
#include "runtime/call.h"

namespace headrace {

// One version of a stored object. It never returns the bytes of another version: if the object is
// replaced, one on a local disk keeps reading the old bytes, and one on a network throws
// ErrorKind::changed. It must not outlive its store.
class Object {
 public:
  virtual ~Object() = default;

  virtual std::uint64_t size() const = 0;
  // Fills all of `out` from `offset` on, normally with one request. The range must lie within
  // size().
  virtual void read(std::uint64_t offset, MutableBytes out, Call& call) const = 0;

  // Differs between versions, as far as the store can tell them apart. An ETag is an example.
  virtual std::string tag() const { return {}; }
  // A stricter tag(), which is equal only if the bytes are equal. Empty if the store cannot promise
  // that, as for a file that was modified so recently that its replacement could get the same time.
  virtual std::string version() const { return tag(); }
  // When the object was last modified and when it was opened, in seconds by the server's clock.
  struct Dates {
    // Whether anything that is stored after `opened` is sure to get a later date than `modified`.
    // The margin allows for both being rounded to whole seconds.
    bool is_old_enough() const { return opened - modified >= 2; }

    std::int64_t modified = 0;
    std::int64_t opened = 0;
  };
  // Empty unless a server gave both dates.
  virtual std::optional<Dates> dates() const { return std::nullopt; }
  // Whether every read() goes to the store, and is sure to fail if the object has been replaced.
  virtual bool checks_version() const { return false; }

  // Locks the object until this is destroyed, which makes other writers' commits fail. A merge that
  // has lost a race uses it to win the next one. Returns false if another writer has the lock, or
  // has replaced the object. A store without locks always returns true.
  virtual bool try_lock_for_write() { return true; }
  // Brings the range into the page cache, if it lies in a local file. It is only a hint.
  virtual void read_ahead(ByteRange /*range*/) const {}
  // Evicts the object from the page cache, if it is a whole local file. It is only a hint.
  virtual void drop_cached() const noexcept {}
};

struct OpenOptions {
  // Receives the object's first min(size, head.size()) bytes. They come with the request that opens
  // it, which saves a round trip.
  MutableBytes head = {};
  // Read the object's last bytes instead, as for a shard's index. They too go to the start of
  // `head`.
  bool from_end = false;
};

// The precondition of a commit or an erasure: what must be at the key for it to take effect.
struct Expect {
  static Expect anything() { return {}; }
  // The key must still hold the version that `object` opened. If `object` is null, the key must
  // hold nothing. The object must come from the same store and key.
  static Expect same_as(Object* object) { return {.conditional = true, .object = object}; }

  bool conditional = false;
  Object* object = nullptr;
  // If another writer has locked the object, wait instead of failing. A pool's worker must not set
  // this, because the other writer may need that worker in order to finish.
  bool wait_for_lock = false;
};

// An object that is being written. Readers see nothing until commit(), and destroying the draft
// earlier discards it. The order of calls is reuse_prefix() if wanted, any number of write(),
// seal(), and commit().
class Draft {
 public:
  virtual ~Draft() = default;

  // Makes the draft begin with the first bytes of `old`, the object that is at its key, if the
  // store can copy them on the server. Returns how many bytes it took, from `min_size` to
  // `max_size`, or zero if it cannot. A draft that took any must be written only after them, and
  // committed unconditionally.
  virtual std::uint64_t reuse_prefix(const Object& /*old*/, std::uint64_t /*min_size*/,
                                     std::uint64_t /*max_size*/) {
    return 0;
  }
  // Ranges may come in any order and from several threads. Together they must leave no gap.
  virtual void write(std::uint64_t offset, Bytes data) = 0;
  // Ends the writing, and releases what the commit does not need, such as a file descriptor.
  virtual void seal() {}
  // Atomically replaces the object by the sealed draft. Returns false if `expect` does not hold, or
  // if another writer has locked the object.
  [[nodiscard]] virtual bool commit(const Expect& expect, Call& call) = 0;
};

struct DraftOptions {
  // The key of the folder for temporary files, where erase_folder() can find those of a killed
  // process. If it is empty, a local store keeps the draft beside the object.
  std::string_view staging = {};
  // The draft will go to sync_drafts(), so its write-back to the disk should start early. Its
  // bytes leave the page cache once they are on the disk.
  bool durable = false;
  // They stay in the page cache even so, because they will probably be read again soon.
  bool keep_cached = false;
  // No other writer uses this key, so an unconditional commit need not take the object's lock.
  bool uncontended = false;
  // Bypass the page cache for long writes whose address and file offset have the same position
  // within a page.
  bool direct = false;
};

// An object or a folder in a listing. Its strings are valid only during the visit.
struct Entry {
  std::string_view key;  // From the store's root, without a final '/'.
  bool is_folder = false;
  // The store may leave the size and the version unset, unless ListOptions::details is set.
  std::uint64_t size = 0;
  std::string_view version = {};  // Changes whenever the object does.
};

struct ListOptions {
  // Only keys that start with this, such as "c/" or ".headrace-".
  std::string_view prefix = {};
  // If true, list all objects at any depth, and no folders. If false, list the objects and the
  // folders at the prefix's own level.
  bool recursive = true;
  // Fill in Entry::size and Entry::version, which may cost a system call for each object.
  bool details = false;
};

// An exclusive lock on a job's staging folder, which keeps other processes from running the same
// job. It lasts until it is destroyed or the process ends.
class Claim {
 public:
  virtual ~Claim() = default;
};

// Where stores differ in what callers may rely on.
struct StoreTraits {
  // The user has declared that nothing in the store changes.
  bool immutable = false;
  // A listing shows every object that was stored before the listing began. This may change until
  // the store's first listing, whose reply tells what kind of server it is.
  bool lists_consistently = true;
  // An object's modification time is when it was stored here. A web server may instead give the
  // time of an older file that was moved into place.
  bool modified_is_upload_time = false;
  // Objects have tags and listings have versions, so a job can tell that its source has changed.
  bool has_versions = true;
  // As in ExternalStore::Traits. Such a store hides all changes until its owner commits them.
  bool needs_metadata_first = false;
  // How many copies the store makes of the bytes of each read, and of each object that is written.
  int transfer_copies = 0;
};

// Whether a store enforces an Expect atomically, as writers that race for one object need it to.
struct WriteSafety {
  // A commit fails if its Expect does not hold. If false, the store only checks just before it
  // writes, and another process can write in between.
  bool commits = true;
  // The same for erase(). Also false if erasing is not permitted.
  bool erasures = true;
};

// The objects below one root.
class Store {
 public:
  virtual ~Store() = default;

  // Whether requests are slow enough to need many in flight. A remote store spools drafts in the
  // call's scratch folder, and its commits are durable by themselves.
  virtual bool remote() const { return false; }
  virtual StoreTraits traits() const { return {}; }
  // The memory that each open object, and each read in flight, takes beyond the caller's buffers.
  virtual std::size_t read_memory() const { return 0; }
  // Whether this is a ReadOnlyStore, which lies inside a file such as a zip archive. A web server
  // is not one, although it cannot be written either.
  virtual bool read_only() const { return false; }
  // The object's path or URL for messages, free of secrets. The empty key gives the root.
  virtual std::string name(std::string_view key = {}) const = 0;
  // A canonical name for the root, which is equal for all spellings of its path or URL. The
  // identity of a store below this one starts with this identity and a '/'.
  virtual std::string identity() const = 0;
  // The path of the root, if that is a folder on this machine.
  virtual std::optional<std::string> folder() const { return std::nullopt; }
  // For a store that only names a view: visits the locations of the arrays that the view reads, and
  // returns true.
  virtual bool for_each_source(FunctionRef<void(const Location&)> /*visit*/) const { return false; }

  // Returns null if, and only if, the store says that there is no such object. Any other failure
  // must throw, because callers read an absent chunk as the fill value.
  virtual std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                                       Call& call) = 0;
  // Visits the entries in any order, until `visit` returns false. Returns false, having visited
  // nothing, if the store cannot list or is not permitted to.
  [[nodiscard]] virtual bool list(const ListOptions& options, FunctionRef<bool(const Entry&)> visit,
                                  Call& call) = 0;

  // Starts to write an object. A store that cannot be written throws ErrorKind::permission from
  // draft(), erase() and erase_folder().
  virtual std::unique_ptr<Draft> draft(std::string_view key, const DraftOptions& options,
                                       Call& call) = 0;
  // Returns false in the same cases as Draft::commit(). Erasing an absent object succeeds, unless
  // `expect` names an object.
  [[nodiscard]] virtual bool erase(std::string_view key, const Expect& expect, Call& call) = 0;
  // Erases the objects below `folder` for whose key `should_erase` returns true. Folders that
  // become empty are removed on the same condition, including `folder` itself unless it is the root
  // (the empty key). Never follows a symbolic link.
  virtual void erase_folder(std::string_view folder,
                            FunctionRef<bool(std::string_view)> should_erase, Call& call) = 0;

  // Erases these objects unconditionally, without relying on a listing.
  virtual void erase_keys(const std::vector<std::string>& keys, Call& call) {
    for (const std::string& key : keys) static_cast<void>(erase(key, Expect::anything(), call));
  }
  // The first call may test the server with a few writes in `folder`.
  virtual WriteSafety write_safety(std::string_view /*folder*/, Call& /*call*/) { return {}; }

  // Makes the bytes of these sealed drafts durable. A large batch costs little more than one.
  virtual void sync_drafts(std::span<Draft* const> /*drafts*/) {}
  // Makes the commits and erasures at these keys durable.
  virtual void sync_keys(std::span<const std::string> /*keys*/) {}
  // Makes everything in the store durable, whoever wrote it. Returns false if that cannot be done.
  virtual bool sync_all() { return true; }

  // Locks the staging folder `staging`, and creates it if needed. Returns null if someone else has
  // claimed it. A store without locks always grants the claim.
  virtual std::unique_ptr<Claim> claim(std::string_view /*staging*/, Call& /*call*/) {
    return std::make_unique<Claim>();
  }
};

// Call this before changing part of an object. Throws ErrorKind::unsupported if the store does not
// enforce conditional commits, so that the change could undo another process's write.
void require_safe_merges(Store& store, Call& call);

}  // namespace headrace
