// A key-value store that another package implements, such as a Store of zarr-python.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace headrace {

// It serves the URLs store://NAME~ID/KEY, where ID is equal only for stores with the same contents.
// Every method blocks, is thread-safe, and throws an Error with only the cause.
class ExternalStore {
 public:
  // A method calls this now and then while it waits. It throws if the call is to stop.
  using Poll = std::function<void()>;

  struct Traits {
    bool read_only = false;
    // No other process can change the store.
    bool is_private = false;
    // It takes only the chunks of an array whose metadata is stored and has room for them.
    bool needs_metadata_first = false;
  };

  struct Entry {
    std::string key;
    bool is_folder = false;
    std::uint64_t size = 0;
  };
  // Returns the next entries of a listing, and none at its end.
  using NextPage = std::function<std::vector<Entry>(const Poll&)>;

  virtual ~ExternalStore() = default;

  virtual Traits traits() const = 0;
  // Returns the object's size, or nothing if it is absent. Its first bytes, or with `from_end` its
  // last, go to the start of `head`, as many as it has.
  virtual std::optional<std::uint64_t> open(const std::string& key, std::span<std::byte> head,
                                            bool from_end, const Poll& poll) = 0;
  // Returns false unless the object has all of these bytes.
  virtual bool read(const std::string& key, std::uint64_t offset, std::span<std::byte> out,
                    const Poll& poll) = 0;
  // `fill` puts the object's bytes into the memory that it is given.
  virtual void write(const std::string& key, std::size_t size,
                     const std::function<void(std::span<std::byte>)>& fill, const Poll& poll) = 0;
  virtual void erase(const std::string& key, const Poll& poll) = 0;
  // Lists the keys that start with `prefix`, at any depth or at the prefix's own. Returns an empty
  // function if the store cannot list.
  virtual NextPage list(const std::string& prefix, bool recursive, bool with_sizes) = 0;
};

}  // namespace headrace
