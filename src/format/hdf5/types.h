#pragma once

#include <deque>
#include <vector>

#include "base/bytes.h"
#include "format/hdf5/library.h"
#include "headrace/data_type.h"

namespace headrace::hdf5 {

// A type as the file stores it, and what it is to us.
struct StoredType {
  enum class Form {
    plain,       // As in memory.
    swapped,     // The same, but big-endian.
    terminated,  // Text, with anything after its first zero.
    spaced,      // Text, padded with spaces.
    fields,      // A compound with gaps, or with fields that are not plain.
    heap,        // Says where a string lies.
    odd,         // Only the library can convert it.
  };

  // The values in one element.
  std::size_t count() const;

  Form form = Form::plain;
  DataType type = {};
  std::size_t size = 0;                 // Of one value in the file. Not known for Form::heap.
  Shape shape = {};                     // Not empty if each element is a small array of values.
  std::size_t offset = 0;               // Within its compound.
  std::vector<StoredType> fields = {};  // A complex number may have them too.
};

struct Type {
  StoredType stored;
  // Makes the library give values of `stored.type`, except that a string is a pointer to free.
  Handle in_memory;
};

enum class Holder {
  dataset,    // Strings that are not marked as UTF-8 are bytes.
  variable,   // In NetCDF, all strings are text.
  attribute,  // The same, and a record may have strings in it, unlike any other DataType.
};

// Throws ErrorKind::unsupported for what we have no type for.
Type read_type(hid_t type, Holder holder);

// Values in our form that the library has read. They keep their strings alive.
class Values {
 public:
  // `read` is given room for `count` values of Type::in_memory.
  Values(const DataType& type, std::size_t count, FunctionRef<herr_t(void*)> read);
  Values(Values&&) noexcept = default;

  Bytes bytes() const { return bytes_; }
  const std::deque<std::string>& strings() const { return strings_; }

 private:
  void take_strings(const DataType& type, std::byte* values, std::size_t count);

  std::vector<std::byte> bytes_;
  std::deque<std::string> strings_;
};

}  // namespace headrace::hdf5
