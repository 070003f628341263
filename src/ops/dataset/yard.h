#pragma once

#include <memory>

#include "ops/dataset/lot_copy.h"

namespace headrace {

// The destination and the budget of one call that works on a blueprint.
class Yard {
 public:
  // Refuses a destination that overlaps the source. It borrows its arguments. `store` is
  // the destination's, if that is open already.
  Yard(const Blueprint& blueprint, const Location& destination, const CopyOptions& options,
       Call& call, std::shared_ptr<Store> store = {});
  Yard(const Yard&) = delete;
  Yard& operator=(const Yard&) = delete;

  const Site& site() const { return site_; }
  // Readies the budget for the consignments of `share`, and of later levels.
  void expect(const Share& share);
  // Adds to a consignment's plan what is about the whole call.
  Plan completed(Plan plan, std::int64_t finished_earlier) const;
  // Makes what other readers need above the destination.
  void make_surroundings() const;

 private:
  const Location& location_;
  const std::shared_ptr<Store> store_;
  Ration ration_;
  const Site site_;
};

}  // namespace headrace
