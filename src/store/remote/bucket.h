// What S3 and GCS have in common. Each implements Bucket, and make_bucket_store() turns that into a
// Store.
//
// Invariants of writing:
// - A draft collects its bytes in a Spool, and the commit uploads them. The object appears only
//   when the whole upload has succeeded.
// - An Expect becomes a Condition on the object's ETag or generation, which the server checks
//   atomically with the write.
// - A write can succeed although its reply is lost. The retry then fails its condition, as if it
//   had lost a race. So a conditional or multipart upload carries a random write ID in its
//   metadata, by which the writer recognises its own object.
// - Some servers ignore conditions. There the client checks the version just before it writes, and
//   a lock for each key keeps this process's threads apart. That does not exclude other processes,
//   which Store::write_safety() reports.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/remote/service.h"
#include "store/spool.h"
#include "store/store.h"

namespace headrace::remote {

// The parts of "s3://bucket/prefix" or "gs://bucket/prefix". The prefix is literal.
struct BucketPath {
  // `rest` follows "://".
  BucketPath(std::string_view url_scheme, std::string_view rest);

  // The name in the bucket of the object with this key.
  std::string full(std::string_view key) const;
  // What the names of all objects below the root start with.
  std::string below() const { return prefix.empty() ? prefix : prefix + '/'; }
  std::string name(std::string_view key = {}) const;

  std::string scheme;
  std::string bucket;
  std::string prefix;  // Without a final '/'.
};

// The version that must be at a key. An empty string means that there must be no object, and
// nullopt that there is no condition.
using Condition = std::optional<std::string>;

// The name of the user metadata that holds an upload's write ID.
inline constexpr std::string_view kWriteIdName = "headrace-write";

// The first `size` bytes of the object that is at an upload's key, which the server copies.
struct ReusedPrefix {
  std::string version;
  std::uint64_t size = 0;
};

// One commit of one object.
struct Upload {
  std::string_view key;
  const Spool& spool;
  Condition condition;
  std::string write_id;      // Random, and different for each commit.
  std::string_view staging;  // As in DraftOptions.
  // These bytes come before the spool's. Only an upload without a condition may have them.
  std::optional<ReusedPrefix> reused_prefix = {};
};

// What a bucket says is at a key.
struct ObjectVersion {
  std::string version;  // Empty if there is no object.
  std::string write_id;
};

// One page of a listing.
struct ListingPage {
  struct Item {
    std::string name;  // In the bucket. It ends with '/' if the object stands for a folder.
    std::uint64_t size = 0;
    std::string version = {};
  };
  std::vector<Item> objects;
  std::vector<std::string> folders;
  std::string next;  // The token for the next page, if there is one.
};

// A Service that can also list, write and erase.
class Bucket : public Service {
 public:
  Bucket(BucketPath path, const Options& options)
      : Service(options), path_(std::move(path)), sole_writer_(options.flag("sole_writer")) {}

  const BucketPath& path() const { return path_; }
  std::string name(std::string_view key) const override { return path_.name(key); }
  bool is_object_key(std::string_view key) const override {
    return !key.empty() || !path_.prefix.empty();
  }

  // Lists the names in the bucket that start with `prefix`. `page` is set if the response is ok().
  virtual net::Response list_page(const std::string& prefix, bool recursive,
                                  const std::string& token, ListingPage& page, Call& call) = 0;
  // Asks what is at the key. Returns nullopt if the service refuses to say.
  virtual std::optional<ObjectVersion> current_version(std::string_view key, Call& call) = 0;
  // Uploads the object. Returns false if the condition does not hold.
  virtual bool put(const Upload& upload, Call& call) = 0;
  // How many bytes of a stored object of `size` bytes an upload can reuse: `min_size` or more, or
  // zero.
  virtual std::uint64_t reusable_prefix_size(std::uint64_t size, std::uint64_t min_size) const = 0;
  // A request that erases the object. Unless `version` is empty, it is conditional on that version.
  virtual net::Request delete_request(std::string_view key, std::string_view version) const = 0;
  // Erases up to a page of objects in one request, if the service can. Returns the keys that must
  // still be erased one by one.
  virtual std::vector<std::string> remove_batch(std::vector<std::string> keys, Call& /*call*/) {
    return keys;
  }

  // Whether the server enforces conditions. Finding that out may write in `folder`.
  virtual WriteSafety server_safety(std::string_view /*folder*/, Call& /*call*/) { return {}; }
  bool sole_writer() const { return sole_writer_; }

  // Whether the object at the upload's key has its write ID. Ask this when an upload fails after it
  // was sent more than once.
  bool was_stored(const Upload& upload, Call& call);

 private:
  const BucketPath path_;
  const bool sole_writer_;
};

// Runs `clean_up` with a new Call that has a short deadline, so that it works even after `call` has
// been stopped. Ignores any error.
void try_clean_up(Call& call, FunctionRef<void(Call&)> clean_up);

// The store behind s3:// and gs://.
std::shared_ptr<Store> make_bucket_store(std::unique_ptr<Bucket> bucket);

}  // namespace headrace::remote
