#pragma once

#include <memory>
#include <optional>

#include "copy/spec/copy_spec.h"
#include "format/node.h"
#include "node/parent_group.h"

namespace headrace::copying {

// The destination of a copy, and the options with the format filled in. Those have `at` for any
// copy into an existing destination. Making one writes nothing. The source, the location and the
// call must outlive it.
class ResolvedTarget {
 public:
  ResolvedTarget(const CopySource& source, const Location& location, CopyOptions options,
                 Call& call);

  const std::shared_ptr<Store>& store() const { return node_.store; }
  const CopyOptions& options() const { return options_; }
  // Says what the copy is to make. The same source and options always give the same arrays and
  // files, in the same order.
  CopySpec describe() const;

  // Keeps `overwrite` from destroying the source.
  void protect_source() const;
  // Makes the new array or group a member of the group above it, if there is one.
  void add_to_parent_group() const;

 private:
  void open_existing_array();
  // For CopyOptions::append and CopyOptions::at_by_name. False if an append has to create the
  // target.
  bool plan_update();

  const CopySource& source_;
  const Location& location_;
  CopyOptions options_;
  Call& call_;
  Node node_;                                // It has metadata only for a copy at an offset.
  std::optional<CopySpec> update_;           // Set by plan_update().
  std::optional<ParentGroup> parent_group_;  // Only for something new that is not an archive.
};

}  // namespace headrace::copying
