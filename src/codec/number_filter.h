#pragma once

#include <algorithm>

#include "codec/item_codec.h"
#include "codec/numbers.h"

namespace headrace {

// The base of numcodecs' filters from one type of number to another. Complex numbers count as pairs
// of real ones, and times as integers.
class NumberFilter : public ItemCodec {
 public:
  struct Types {
    ItemType decoded;
    ItemType encoded;
  };

  // Reads the two types from the configuration. The decoded type defaults to `input`, and the
  // encoded type to the decoded one.
  static Types read_types(const Json& configuration, const ItemType& input,
                          const char* decoded_key = "dtype", const char* encoded_key = "astype");

  Role role() const final { return Role::filter; }
  ItemType output(const ItemType& /*input*/) const final { return types_.encoded; }
  std::string name() const final { return name_; }
  std::string label() const override { return name_; }

 protected:
  NumberFilter(std::string name, Types types, bool independent);

  [[noreturn]] void refuse_types() const;
  // The two types as members of a JSON object, without the braces. The inverse of read_types().
  std::string types_as_json(const char* decoded_key = "dtype",
                            const char* encoded_key = "astype") const;

  // Splits the numbers of `count` items into batches, and calls work(from, to, size) for each,
  // where `size` counts numbers.
  template <typename Work>
  void in_batches(const NumberType& from_type, const std::byte* from, const NumberType& to_type,
                  std::byte* to, std::size_t count, const Work& work) const {
    for (std::size_t done = 0; done < count * numbers_per_item_; done += kNumberBatch) {
      work(from + done * from_type.size, to + done * to_type.size,
           std::min(kNumberBatch, count * numbers_per_item_ - done));
    }
  }

  const std::string name_;
  const Types types_;
  const std::size_t numbers_per_item_;  // Numbers in one item.
  const NumberType decoded_;
  const NumberType encoded_;
};

}  // namespace headrace
