#pragma once

#include <memory>
#include <optional>

#include "copy/compare_job.h"
#include "copy/context.h"
#include "engine/selected_region.h"
#include "engine/write_job.h"

namespace headrace::copying {

// Returns the array's metadata with chunk keys that are relative to the destination's root.
std::shared_ptr<const Metadata> rooted_metadata(const NewArray& array);

// Where the objects of a task or a side file go once they are written.
struct CommitterAndJournal {
  Journal* journal = nullptr;
  Committer* committer = nullptr;  // Null if the task makes its own.
  std::int64_t first_ordinal = 0;  // The number of its first object in the journal.
};

// A Task resolved into the source and target regions that the engine works on, with the engine's
// jobs that write and compare them. This is where each kind of NewArray::source becomes a
// SourceValues. The object is large, so a Job makes one only when it needs it. Making one does no
// I/O.
class RunnableTask {
 public:
  // The context must outlive this object.
  RunnableTask(Context& context, const Task& task);
  RunnableTask(const RunnableTask&) = delete;
  RunnableTask& operator=(const RunnableTask&) = delete;

  // The region that is read. Null if the values are in memory.
  const ArrayRegion* source() const { return source_ ? &source_->region : nullptr; }
  SourceFillValue source_fill() const;
  // The region of the destination array that the task covers.
  const SelectedRegion& target() const { return target_; }
  // That region in the form in which the sink has the engine write it, such as bands for a .npy
  // file.
  WriteTarget engine_target() const { return context_.sink().target(target_.region); }

  std::uint64_t bytes() const { return target_.region.all().volume() * metadata_->type.size; }
  // How many objects it writes: those of its own array, and then those of the next level.
  std::int64_t objects() const;
  // Counts how many of those objects that are in `done` exist in the destination. Empty if the
  // store cannot tell.
  std::optional<std::int64_t> count_stored(const IdSet& done, std::int64_t first_ordinal) const;

  // These return the engine's job for writing or for verifying the task. The first call of each
  // plans the job, and may read the start of a source chunk. Later calls return the same job and
  // ignore their arguments. `listing` is the listing of the source.
  WriteJob& plan_write(const ObjectListing& listing, const CommitterAndJournal& route);
  CompareJob& plan_comparison(const ObjectListing& listing);
  // Makes the comparison read the target through `locator`, as a new file needs.
  void read_target_through(std::shared_ptr<const Locator> locator);

 private:
  void add_next_level(const Halving& halving);
  const SourceValues& source_values(const ObjectListing& listing);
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

  // These hold references to the members above, so they must be declared last.
  std::optional<SourceValues> source_values_;
  std::optional<WriteJob> write_job_;
  std::optional<CompareJob> compare_job_;
};

}  // namespace headrace::copying
