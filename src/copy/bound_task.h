#pragma once

#include <memory>
#include <optional>

#include "copy/compare_job.h"
#include "copy/context.h"
#include "engine/selected_region.h"
#include "engine/write_job.h"

namespace headrace::copying {

// An array's metadata, with keys that count from the destination's root.
std::shared_ptr<const Metadata> rooted_metadata(const NewArray& array);

// Where the objects of a task or a side file go once they are written.
struct CommitRoute {
  Journal* journal = nullptr;
  Committer* committer = nullptr;  // Null if the task has one of its own.
  std::int64_t first_ordinal = 0;  // The number of its first object in the journal.
};

// A task bound to its source and its target, as the engine takes it. This is where each kind of
// NewArray::source becomes an SourceValues. It is large, so a job makes one when it needs it; that
// takes no I/O.
class BoundTask {
 public:
  // It borrows the context.
  BoundTask(Context& context, const Task& task);
  BoundTask(const BoundTask&) = delete;
  BoundTask& operator=(const BoundTask&) = delete;

  // Null unless the values are stored.
  const Region* source() const { return source_ ? &source_->region : nullptr; }
  SourceFill source_fill() const;
  // The task's part of its array.
  const SelectedRegion& target() const { return target_; }
  // The same as the sink has the engine write it.
  WriteTarget engine_target() const { return context_.sink().target(target_.region); }

  std::uint64_t bytes() const { return target_.region.all().volume() * metadata_->type.size; }
  // How many objects it writes: those of its own array, and then those of the next level.
  std::int64_t objects() const;
  // As headrace::count_stored(), for those.
  std::optional<std::int64_t> count_stored(const IdSet& done, std::int64_t first_ordinal) const;

  // The first call of each plans, and may read the start of a source chunk. Later ones return the
  // same, whatever their arguments. `listing` is that of the source.
  WriteJob& transfer(const ObjectListing& listing, const CommitRoute& route);
  CompareJob& comparison(const ObjectListing& listing);
  // Makes the comparison read the target through `locator`, as a new file needs.
  void read_target_through(std::shared_ptr<const Locator> locator);

 private:
  void add_next_level(const Halving& halving);
  const SourceValues& origin(const ObjectListing& listing);
  std::int64_t own_objects() const;

  Context& context_;
  const Task task_;
  std::shared_ptr<const Metadata> metadata_;
  SelectedRegion target_;
  std::optional<SelectedRegion> source_;

  // For the next level of a pyramid.
  std::shared_ptr<const Metadata> next_metadata_;
  std::optional<SelectedRegion> next_;
  std::optional<WriteTarget> next_target_;
  Halving halving_;

  // These refer to the above.
  std::optional<SourceValues> origin_;
  std::optional<WriteJob> transfer_;
  std::optional<CompareJob> comparison_;
};

}  // namespace headrace::copying
