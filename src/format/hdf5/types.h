// Maps HDF5's data types to ours.
#pragma once

#include <deque>
#include <vector>

#include "base/bytes.h"
#include "codec/hdf5/value_codecs.h"
#include "format/hdf5/library.h"
#include "headrace/data_type.h"

namespace headrace::hdf5 {

// A stored type, and the memory type with which libhdf5 reads it.
struct Type {
  StoredType stored;
  // Makes libhdf5 produce values of `stored.type`, except that a string is a char* that must be
  // freed.
  Handle in_memory;
};

// What a type belongs to, which decides how its strings are read.
enum class TypeOwner {
  dataset,    // Strings that are not marked as UTF-8 are bytes.
  variable,   // A NetCDF variable or AnnData's strings, which are all text.
  attribute,  // All strings are text, and the fields of a record need no names.
};

// Throws ErrorKind::unsupported if we have no equivalent type. A record in the result may hold
// variable-length strings, which an array's type must not: see fixed_text.h.
Type read_type(hid_t type, TypeOwner owner);

// Values that libhdf5 has read, in our form. It owns the characters of their strings.
class Values {
 public:
  // `read` is given a buffer for `count` values of Type::in_memory.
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
