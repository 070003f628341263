#pragma once

#include <vector>

#include "ops/dataset/lot_copy.h"
#include "ops/destination.h"

namespace headrace {

// A job's identity, but for the version of its source.
Intent dataset_intent(const Blueprint& blueprint, const Store& destination,
                      const CopyOptions& options);

// The lots and files that one journal is about.
class Consignment {
 public:
  // Surveys the source and plans every lot. It writes nothing.
  Consignment(const Site& site, Share share);
  Consignment(const Consignment&) = delete;
  Consignment& operator=(const Consignment&) = delete;

  // For a job that creates its destination.
  const Intent& intent() const { return intent_; }
  // Without the fields that are about the whole call.
  const Plan& plan() const { return plan_; }

  // As Transfer::require_safe().
  void require_safe() const;
  // On return all is committed, and checked as the options ask.
  void write(Journal& journal);
  // Compares what is read from the source with the destination, as Comparison::require_equal().
  void compare(Journal* journal);

  // Of all that write() has read with this journal.
  std::uint64_t digest(Journal& journal) const;
  // What those of all parts add up to, if the source is still as they found it.
  static std::uint64_t digest_now(const Site& site);

  // What one holds for this share.
  static std::uint64_t memory(const Share& share);

 private:
  struct Item {
    std::int64_t first_ordinal = 0;
    std::int64_t objects = 0;
    std::uint64_t bytes = 0;
    Survey found = {};
    std::uint64_t source_version = 0;
  };

  void examine_lot(std::size_t index, std::size_t largest);
  void identify();
  std::uint64_t ask_source(const IdSet& seen) const;
  std::optional<std::int64_t> count_stored(const IdSet& done) const;
  // Runs `task` for those items, lots first and then files, that `picked` is true for.
  void run_some(FunctionRef<bool(std::size_t)> picked, FunctionRef<void(std::size_t)> task,
                const std::function<void()>& tick = {});
  void write_item(std::size_t index, Journal& journal, Committer* committer);
  void each_lot(FunctionRef<void(std::size_t)> task) const;
  int round_of(std::size_t index) const;

  const Site site_;
  const Share share_;
  Call& call_;
  std::vector<Item> items_;
  Intent intent_;
  std::mutex mutex_;  // Guards plan_ while the lots are examined.
  Plan plan_;
};

}  // namespace headrace
