#pragma once

#include <algorithm>

#include "codec/item_codec.h"
#include "codec/numbers.h"

namespace headrace {

// A filter from one type of number to another. Complex numbers count as pairs of real ones, and
// times as integers.
class NumberFilter : public ItemCodec {
 public:
  struct Types {
    Items plain;
    Items coded;
  };

  // From "dtype" and "astype", or from other keys.
  static Types read_types(const Json& configuration, const Items& input,
                          const char* plain_key = "dtype", const char* coded_key = "astype");

  Role role() const final { return Role::filter; }
  Items output(const Items& /*input*/) const final { return types_.coded; }
  std::string name() const final { return name_; }
  std::string label() const override { return name_; }

 protected:
  NumberFilter(std::string name, Types types, bool independent);

  [[noreturn]] void refuse_types() const;
  // The members of a JSON object that read_types() reads.
  std::string spell_types(const char* plain_key = "dtype", const char* coded_key = "astype") const;

  // Hands `work` the numbers of `count` items, a batch at a time: where they are, where they go,
  // and how many they are.
  template <typename Work>
  void in_batches(const NumberType& from_type, const std::byte* from, const NumberType& to_type,
                  std::byte* to, std::size_t count, const Work& work) const {
    for (std::size_t done = 0; done < count * parts_; done += kNumberBatch) {
      work(from + done * from_type.size, to + done * to_type.size,
           std::min(kNumberBatch, count * parts_ - done));
    }
  }

  const std::string name_;
  const Types types_;
  const std::size_t parts_;  // Numbers in one item.
  const NumberType plain_;
  const NumberType coded_;
};

}  // namespace headrace
