#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "headrace/array.h"
#include "headrace/error.h"

namespace headrace {

struct GroupSpec {
  // "zarr3", "zarr2" or "n5". Empty follows the group above it, else the location's name.
  std::string format = {};
  std::string attributes = "{}";  // A JSON object.
  // Replaces an array, a group or an unfinished copy at the location, and nothing else.
  bool overwrite = false;
};

class Group;
using ArrayOrGroup = std::variant<Array, Group>;

// A handle to a stored group of arrays and further groups, with the guarantees of Array.
class Group {
 public:
  using Mode = Array::Mode;
  struct Member;

  static Group open(const Location& location, Mode mode = Mode::read, const RunOptions& run = {});
  static Group create(const Location& location, const GroupSpec& spec = {},
                      const RunOptions& run = {});

  // Local paths are absolute.
  const Location& location() const;
  // That of a path such as "A/1/0" below it, whether or not anything is there.
  Location location(const std::string& path) const;
  Mode mode() const;
  std::string format() const;
  // As in Array.
  std::string attributes() const;
  void update_attributes(const std::string& set, const std::vector<std::string>& remove = {},
                         const RunOptions& run = {});

  // What is at a path such as "A/1/0", in the group's own mode.
  ArrayOrGroup at(const std::string& path, const RunOptions& run = {}) const;
  // Of the arrays and groups one level below, whether or not they can be opened.
  std::vector<std::string> names(const RunOptions& run = {}) const;
  // All that lies up to `depth` levels below, opened side by side, each group before its members.
  // One that cannot be opened is an error, or else is left out and named to `on_fault`.
  using OnFault = std::function<void(const std::string& path, const Error& error)>;
  std::vector<Member> members(int depth = 1, const RunOptions& run = {},
                              const OnFault& on_fault = {}) const;

  // A remote group that is open for reading takes its members from consolidated metadata, which
  // other writers may have left stale. The handle that this returns never does.
  Group without_consolidated() const;
  bool has_consolidated(const RunOptions& run = {}) const;

  // For the library's own use.
  struct State;
  explicit Group(std::shared_ptr<const State> state);
  const State& state() const { return *state_; }
  std::string attribute_types() const;  // As in detail/attribute_types.h.

 private:
  std::shared_ptr<const State> state_;
};

struct Group::Member {
  std::string path;
  ArrayOrGroup node;
};

// Whichever is at the location.
ArrayOrGroup open_any(const Location& location, Array::Mode mode = Array::Mode::read,
                      const RunOptions& run = {});

}  // namespace headrace
