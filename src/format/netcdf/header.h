// The header of a classic NetCDF file: CDF-1, CDF-2 (64-bit offsets) or CDF-5 (64-bit data).
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/data_type.h"
#include "store/pinned_file.h"

namespace headrace::netcdf {

// Parses the header piece by piece, keeping only the dimensions in memory. Its errors name the
// file.
class HeaderReader {
 public:
  struct Dimension {
    std::string name;
    std::uint64_t length = 0;  // Zero for the unlimited dimension.
  };
  struct Attribute {
    std::string name;
    DataType type;
    std::vector<std::byte> values;  // In the machine's byte order.
  };
  struct Variable {
    std::string name;
    std::vector<std::size_t> dimensions;
    std::uint64_t attributes = 0;  // The offset of its list, for visit_attributes().
    DataType type;
    std::uint64_t begin = 0;  // The offset of its first value.
  };

  // Reads up to the list of variables. `file` and `call` must outlive the reader.
  HeaderReader(const PinnedFile& file, Call& call);

  // The number of records. Nothing if the writer streamed the file, and so could not state it.
  std::optional<std::uint64_t> records() const { return records_; }
  const std::vector<Dimension>& dimensions() const { return dimensions_; }
  // The offset of the file's own attributes, for visit_attributes().
  std::uint64_t global_attributes() const { return global_attributes_; }

  // Returns where the header ends.
  std::uint64_t visit_variables(FunctionRef<void(const Variable&)> visit);
  void visit_attributes(std::uint64_t list, FunctionRef<void(const Attribute&)> visit);

  [[noreturn]] void damaged(std::string_view cause) const;

 private:
  // Moves past the items and their padding, and returns where they start.
  std::uint64_t skip(std::uint64_t count, std::size_t size);
  std::uint64_t number(std::size_t size);
  std::uint64_t count() { return number(count_size_); }
  std::uint64_t list_of(std::uint32_t tag, std::string_view what);
  std::string name();
  DataType type();
  std::uint64_t skip_attributes();

  const PinnedFile& file_;
  Call& call_;
  PagedReader reader_;
  std::uint64_t at_ = 0;
  std::size_t count_size_ = 4;
  std::size_t offset_size_ = 4;
  std::optional<std::uint64_t> records_;
  std::vector<Dimension> dimensions_;
  std::uint64_t global_attributes_ = 0;
  std::uint64_t variables_ = 0;
};

}  // namespace headrace::netcdf
