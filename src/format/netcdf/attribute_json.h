#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/function_ref.h"
#include "headrace/data_type.h"
#include "headrace/view.h"

namespace headrace {

// Builds the JSON object for the binary attributes of NetCDF or HDF5. Every number converts back
// exactly.
class AttributeJson {
 public:
  // Warnings for the user are appended to `warnings`, which must outlive this object.
  explicit AttributeJson(std::vector<std::string>& warnings) : warnings_(warnings) {}

  // `values` are in the machine's byte order. Each axis becomes a list, a complex number a pair, a
  // record an object, and opaque bytes a list of numbers.
  void add(std::string_view name, const DataType& type, const Shape& shape, Bytes values);
  void add_text(std::string_view name, std::string_view text);
  std::string finish() const { return "{" + json_ + "}"; }
  // The value for Metadata::attribute_types: the type code of each integer or float attribute.
  std::string types() const { return "{" + types_ + "}"; }

 private:
  void member(std::string_view name, FunctionRef<void()> write);
  void list(const DataType& type, std::span<const std::int64_t> shape, Bytes values);
  void value(const DataType& type, Bytes bytes);
  void quote(std::string_view text, std::string& json);

  std::vector<std::string>& warnings_;
  std::string json_;
  std::string types_;
  bool saw_latin1_ = false;
};

}  // namespace headrace
