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
  // "zarr3", "zarr2" or "n5". If empty, it follows the parent group, or else the location's name.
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
  // The location of a path such as "A/1/0" below the group, whether or not anything is there.
  Location location(const std::string& path) const;
  Mode mode() const;
  std::string format() const;
  // As in Array.
  std::string attributes() const;
  void update_attributes(const std::string& set, const std::vector<std::string>& remove = {},
                         const RunOptions& run = {});

  // What is at a path such as "A/1/0", in the group's own mode.
  ArrayOrGroup at(const std::string& path, const RunOptions& run = {}) const;
  // The names of the arrays and groups one level below, whether or not they can be opened.
  std::vector<std::string> names(const RunOptions& run = {}) const;
  using OnFault = std::function<void(const std::string& path, const Error& error)>;
  // Opens everything up to `depth` levels below, concurrently. Each group is listed before its
  // members. A member that cannot be opened is left out and reported to `on_fault`. Without
  // `on_fault`, it is an error.
  std::vector<Member> members(int depth = 1, const RunOptions& run = {},
                              const OnFault& on_fault = {}) const;

  // A remote group that is open for reading takes its members from consolidated metadata, which
  // other writers may have left stale. This returns a handle that ignores consolidated metadata.
  Group without_consolidated() const;
  bool has_consolidated(const RunOptions& run = {}) const;

  // For the library's own use.
  struct State;
  explicit Group(std::shared_ptr<const State> state);
  const State& state() const { return *state_; }
  std::string attribute_types() const;  // As in detail/array_properties.h.

 private:
  std::shared_ptr<const State> state_;
};

struct Group::Member {
  std::string path;
  ArrayOrGroup node;
};

// Opens the array or the group at the location. If that has fields, as "img_t{t}_z{z}.tif" has, the
// result is a view of all that matches, with an axis for each field.
ArrayOrGroup open_any(const Location& location, Array::Mode mode = Array::Mode::read,
                      const RunOptions& run = {});

}  // namespace headrace
