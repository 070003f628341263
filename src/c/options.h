// Reads the JSON object in which a C function takes Python's keyword arguments. All failures are
// ErrorKind::invalid_argument.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "base/json.h"
#include "headrace/copy.h"

namespace headrace::c {

// A function reads each option that it knows, and then calls refuse_unknown().
class Options {
 public:
  // Null or blank text has no options.
  explicit Options(const char* text);

  // Calls `use` if the option is given, even as null, and adds the key to the message of any error.
  // `key` must outlive this object.
  void visit(std::string_view key, FunctionRef<void(const Json&)> use);
  // Sets `target` to convert(value), unless the option is absent or null.
  template <typename T, typename Convert>
  void read(std::string_view key, T& target, Convert convert) {
    visit(key, [&](const Json& value) {
      if (!value.is_null()) target = convert(value);
    });
  }
  void refuse_unknown() const;

 private:
  Json given_;
  std::vector<std::string_view> known_;
};

[[noreturn]] void refuse_value(const Json& value, std::string_view expected);

// Conversions for Options::read().
bool to_bool(const Json& value);
std::int64_t to_integer(const Json& value);
std::string to_text(const Json& value);
std::string to_path(const Json& value);
// A text or a number, as text.
std::string to_word(const Json& value);
// The value as the command line spells it: 2, "2,1" or "z=2,y=1" for a number, a list or an object.
std::string to_flag_value(const Json& value);
// A list, or one text with commas.
std::vector<std::string> to_texts(const Json& value);
// The same, but an item may be null.
DimensionNames to_dims(const Json& value);
Shape to_shape(const Json& value);
// The text of a JSON object.
std::string to_object_text(const Json& value);
StorageOptions to_storage_options(const Json& value);

// Groups of options that several functions take.
//
// memory, threads, sync and scratch.
RunOptions read_limits(Options& options);
// format, chunks, shards, codec and checksum. The defaults are those of a new array, or with
// `has_source`, to keep the source's.
Layout read_layout(Options& options, bool has_source);
// pyramid and voxel_size. `implied` is the pyramid that other options ask for, if any.
std::optional<Pyramid> read_pyramid(Options& options, std::optional<Pyramid> implied);

}  // namespace headrace::c
