#pragma once

#include <optional>

#include "ops/comparison.h"
#include "ops/dataset/lots.h"
#include "ops/select.h"
#include "ops/transfer.h"

namespace headrace {

// What all the lots of a job share. It borrows all.
struct Site {
  const Blueprint& blueprint;
  Store& store;  // The destination.
  const CopyOptions& options;
  Ration& ration;
};

// An array's metadata, with keys that count from the destination's root.
Metadata rooted_metadata(const NewArray& array);

// One lot as the engine sees it. It is large, so it is made when it is needed; that takes no I/O.
class LotCopy {
 public:
  // Where its objects go when it runs.
  struct Ledger {
    Journal* journal = nullptr;
    Committer* committer = nullptr;
    std::int64_t first_ordinal = 0;
  };

  LotCopy(const Site& site, const Lot& lot);
  LotCopy(const LotCopy&) = delete;
  LotCopy& operator=(const LotCopy&) = delete;

  std::uint64_t bytes() const { return target_.region.all().volume() * metadata_.type.size; }
  // Those that it writes.
  std::int64_t objects() const;
  std::optional<std::int64_t> count_stored(const IdSet& done, std::int64_t first_ordinal) const;
  const Selected& target() const { return target_; }
  // Null for values in memory.
  const Region* source() const { return source_ ? &source_->region : nullptr; }

  // `found` is a survey of the source. These plan, and may read the start of one chunk.
  Transfer& transfer(Survey found, const Ledger& ledger);
  Comparison comparison(Survey found);

 private:
  void add_next_level(const Halving& halving);
  const Origin& origin(Survey found);
  std::int64_t own_objects() const;

  const Site& site_;
  const Lot& lot_;
  const Metadata metadata_;
  Selected target_;
  std::optional<Selected> source_;
  std::optional<Metadata> next_metadata_;
  std::optional<Selected> next_;
  std::optional<Target> next_target_;
  Halving halving_;
  std::optional<Origin> origin_;
  std::optional<Transfer> transfer_;
};

}  // namespace headrace
