// Joins datasets along an axis, as a view.
#pragma once

#include <atomic>
#include <deque>

#include "dataset/views/open_dataset.h"
#include "view/array_join.h"

namespace headrace {

// Takes the sources one by one, in any order and from any thread. Each must have the same arrays.
// Those with the axis are concatenated. If none has it, the data variables are stacked along it,
// and so is any other coordinate than an index if it differs. All others must be equal.
class DatasetJoin {
 public:
  // Returns what opens the array at this path in any source again.
  using OpenerFactory = FunctionRef<std::shared_ptr<const SourceOpener>(const std::string& path)>;

  // Only `axis.name`, `name` and `common_type` are read from `options`.
  DatasetJoin(OpenDataset first, const std::string& first_label, std::size_t count, bool stacks,
              const JoinOptions& options, OpenerFactory opener_for, JoinContext& context);

  // `number` is the source's for the openers, if they can open it. `label` is its name as a
  // channel.
  void add(std::size_t place, const OpenDataset& source, std::optional<std::size_t> number,
           const std::string& label);
  Group finish() &&;

 private:
  struct Member {
    std::string path;
    JoinAxis axis = {};
    std::optional<ArrayJoin> join = {};
    std::shared_ptr<const SourceOpener> opener = {};
    // Set if the sources' values are compared. With `join`, a difference is no error.
    std::optional<std::uint64_t> digest = {};
    std::atomic<bool> differs = false;
    // For a downsampled level: whether a source ends within one of its voxels.
    std::atomic<bool> is_misaligned = false;
  };

  bool is_stacked(const std::string& path, const Variable& variable) const;
  void note_alignment(std::size_t place, const OpenDataset& source, Member& member) const;
  void finish_member(Member& member);

  OpenDataset first_;
  const std::size_t count_;
  const std::string axis_;
  const std::string name_;
  JoinContext& context_;
  std::deque<Member> members_;
};

// Returns how the variable differs from another that it should equal, such as "has other values
// than a.nc/lat". `other_digest` is the digest_of_values() of that one.
std::optional<std::string> describe_difference(const Variable& variable, const Variable& other,
                                               std::uint64_t other_digest, Call& call);
// The advice to leave a member out, in the words of the caller's interface.
std::string exclude_advice(const std::string& path, const Call& call);

}  // namespace headrace
