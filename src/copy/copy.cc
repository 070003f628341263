// The public functions that copy. They resolve the destination and its format, and leave the rest
// to the driver.
#include "headrace/copy.h"

#include "base/fail.h"
#include "copy/driver.h"
#include "copy/resolved_target.h"
#include "copy/source_view.h"
#include "dataset/views/join_sources.h"
#include "engine/journal/start_decision.h"
#include "headrace/detail/parts.h"
#include "runtime/call_reservation.h"
#include "store/open_store.h"

namespace headrace {
namespace copying {
namespace {

// Spells out the defaults with which an earlier release would have begun this copy. It wrote no
// checksums, and downsampled an image along any depth that it guessed. Returns false if that
// changes nothing.
bool use_earlier_defaults(const CopySource& source, const Location& destination,
                          CopyOptions& options, Call& call) {
  const auto journal = read_journal(*open_store(destination), JournalName::for_new_array(), call);
  if (!journal) return false;
  const bool drops_checksums =
      journal->version == 1 && std::exchange(options.layout.checksum, false);
  if (!options.pyramid || !options.dims.empty()) return drops_checksums;
  options.dims = ResolvedTarget(source, destination, options, call).describe().guessed_dims;
  return drops_checksums || !options.dims.empty();
}

// Resolves the destination and runs `attempt` on it, perhaps several times. It is repeated until
// its memory is reserved. If the destination holds another unfinished copy, it is also repeated
// with the defaults of earlier releases, so that a copy which one of those began can resume.
// Returns what opening the sources took.
Stats with_target(const CopySource& given, const Location& destination, CopyOptions options,
                  const RunOptions& run,
                  FunctionRef<void(const ResolvedTarget& target, Call& call)> attempt) {
  Stats opening;
  const CopySource source = [&] {
    Call call(without_progress(run));
    CopySource view = source_view(given, options, call);
    opening = call.stats();
    return view;
  }();
  Call call(run);
  const auto once = [&] { attempt(ResolvedTarget(source, destination, options, call), call); };
  try {
    CallReservation::run(call, once);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unfinished || options.at ||
        !use_earlier_defaults(source, destination, options, call)) {
      throw;
    }
    CallReservation::run(call, once);
  }
  return opening;
}

}  // namespace
}  // namespace copying

Stats copy(const CopySource& source, const Location& destination, const CopyOptions& options,
           const RunOptions& run) {
  Stats stats;
  const auto attempt = [&](const copying::ResolvedTarget& target, Call& call) {
    target.protect_source();
    const copying::CopySpec spec = target.describe();
    stats = copying::run(spec, destination, target.store(), target.options(), call);
    stats.axes = spec.axes;
    target.add_to_parent_group();
  };
  const Stats opening = copying::with_target(source, destination, options, run, attempt);
  stats.seconds += opening.seconds;
  stats.bytes_read += opening.bytes_read;
  stats.read_requests += opening.read_requests;
  return stats;
}

Plan plan(const CopySource& source, const Location& destination, const CopyOptions& options,
          const RunOptions& run) {
  Plan made;
  const auto attempt = [&](const copying::ResolvedTarget& target, Call& call) {
    made = copying::plan(target.describe(), destination, target.store(), target.options(), call);
  };
  copying::with_target(source, destination, options, run, attempt);
  return made;
}

Parts prepare_parts(const CopySource& source, const Location& destination,
                    const CopyOptions& options, const RunOptions& run) {
  if (!options.append.empty()) fail(ErrorKind::invalid_argument, "an append takes no executor");
  Parts parts;
  const auto attempt = [&](const copying::ResolvedTarget& target, Call& call) {
    target.protect_source();
    parts = copying::prepare_parts(target.describe(), destination, target.store(), target.options(),
                                   call);
  };
  copying::with_target(source, destination, options, run, attempt);
  return parts;
}

}  // namespace headrace
