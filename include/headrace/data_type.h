#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace headrace {

struct NumberFormat;

// The type of an array's values. It says nothing of their byte order.
struct DataType {
  enum class Kind {
    boolean,
    signed_integer,
    unsigned_integer,
    floating,
    complex,
    datetime,     // A 64-bit count of `unit`. The smallest means "not a time".
    timedelta,    // Stored as datetime is.
    fixed_bytes,  // Padded with zeros.
    fixed_text,   // UTF-32, padded with zeros.
    opaque,       // Bytes that headrace does not interpret.
    record,       // `fields`, without padding, and always in the machine's byte order.
    string,       // UTF-8 of any length. In memory, each value is a std::string_view.
    bytes,        // The same for any bytes.
    // bfloat16, a float8 type, or an integer of two or four bits in a byte. parse() makes them.
    low_precision,
  };
  struct Field;

  Kind kind = Kind::unsigned_integer;
  std::size_t size = 1;  // Bytes in one value.
  std::string unit;      // As NumPy spells it, such as "ns" or "10ms". Empty is NumPy's "generic".
  std::vector<Field> fields;
  const NumberFormat* format = nullptr;  // Which low-precision type it is.

  // Takes what name() or code() gives.
  static DataType parse(std::string_view text);
  // Throws if there are no fields, if a name is empty or repeats, or if a field has variable
  // length.
  static DataType record_of(std::vector<Field> fields);
  // Such as "uint16", "datetime64[ns]", "S7", "U13", "string" or "bytes".
  std::string name() const;
  // NumPy's code without a byte order, such as "u2" or "M8[ns]"; "T" and "O" are strings and bytes.
  // A low-precision type has only its name. For a record both give JSON, such as [["id", "i4"],
  // ["position", "f8", [3]]].
  std::string code() const;

  bool variable() const { return kind == Kind::string || kind == Kind::bytes; }
  // To change the byte order, reverse each group of this many bytes.
  std::size_t swap_size() const;

  friend bool operator==(const DataType& a, const DataType& b);
};

struct DataType::Field {
  std::string name;
  DataType type;
  std::vector<std::int64_t> shape = {};  // Not empty if the field is a small array.

  std::size_t size() const;
};

}  // namespace headrace
