#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/net/spool.h"
#include "store/remote/service.h"

namespace headrace::remote {

// The parts of "s3://bucket/prefix" or "gs://bucket/prefix". The prefix is literal.
struct BucketPath {
  // `rest` follows "://".
  BucketPath(std::string_view url_scheme, std::string_view rest);

  // The object's name in the bucket.
  std::string full(std::string_view key) const;
  // What the names of all objects below the root start with.
  std::string below() const { return prefix.empty() ? prefix : prefix + '/'; }
  std::string name(std::string_view key = {}) const;

  std::string scheme;
  std::string bucket;
  std::string prefix;  // Without a final '/'.
};

// The version that must be at a key: empty for no object, and unset if it does not matter.
using Condition = std::optional<std::string>;

// The user metadata that lets a writer know its own object, after a reply was lost.
inline constexpr std::string_view kStampName = "headrace-write";

// The first bytes of the object that is at an upload's key now.
struct StoredStart {
  std::string version;
  std::uint64_t size = 0;
};

struct Upload {
  std::string_view key;
  const net::Spool& spool;
  Condition condition;
  std::string stamp;
  std::string_view staging;  // As in DraftOptions.
  // They come before the spool's, and do not leave the service. Only without a condition.
  std::optional<StoredStart> start = {};
};

// What a bucket says is at a key.
struct ObjectVersion {
  std::string version;  // Empty if there is no object.
  std::string stamp;
};

struct Page {
  struct Item {
    std::string name;  // In the bucket. That of a folder ends with '/'.
    std::uint64_t size = 0;
    std::string version = {};
  };
  std::vector<Item> objects;
  std::vector<std::string> folders;
  std::string next;  // The token for the next page, if there is one.
};

// A service that can also list, write and erase.
class Bucket : public Service {
 public:
  Bucket(BucketPath path, const Options& options)
      : Service(options), path_(std::move(path)), sole_writer_(options.flag("sole_writer")) {}

  const BucketPath& path() const { return path_; }
  std::string name(std::string_view key) const override { return path_.name(key); }
  bool can_hold(std::string_view key) const override {
    return !key.empty() || !path_.prefix.empty();
  }

  // Lists the names in the bucket that start with `prefix`. `page` is set if the response is ok().
  virtual net::Response list_page(const std::string& prefix, bool recursive,
                                  const std::string& token, Page& page, Call& call) = 0;
  // What is at the key now. Empty if the service will not say.
  virtual std::optional<ObjectVersion> standing(std::string_view key, Call& call) = 0;
  // False if the condition does not hold.
  virtual bool put(const Upload& upload, Call& call) = 0;
  // How many bytes of an object of this size an upload can start with: `least` or more, or none.
  virtual std::uint64_t reusable(std::uint64_t size, std::uint64_t least) const = 0;
  // A request that erases the object; only `version` of it, unless that is empty.
  virtual net::Request removal(std::string_view key, std::string_view version) const = 0;
  // Erases up to a page of objects. Returns the keys that must still be erased one by one.
  virtual std::vector<std::string> remove_batch(std::vector<std::string> keys, Call& /*call*/) {
    return keys;
  }

  // What the server itself does with conditions. Finding that out may write in `folder`.
  virtual WriteSafety server_safety(std::string_view /*folder*/, Call& /*call*/) { return {}; }
  bool sole_writer() const { return sole_writer_; }

  // Whether the upload, which failed after it was sent more than once, is there all the same.
  bool has_arrived(const Upload& upload, Call& call);

 private:
  const BucketPath path_;
  const bool sole_writer_;
};

// Runs `tidy` after `call` has failed or stopped, for a short while, and ignores how it ends.
void tidy_up(Call& call, FunctionRef<void(Call&)> tidy);

}  // namespace headrace::remote
