// JSON as it occurs in array metadata, which is not always strictly valid. Include
// <nlohmann/json.hpp> to work with the values.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace headrace {

// Keeps the order of keys.
using Json = nlohmann::ordered_json;

// Accepts a byte-order mark. Tokens that a Json cannot hold exactly (bare NaN and Infinity, and
// numbers beyond 64 bits) are kept as their text: see bare_token(). Throws ErrorKind::damaged.
Json parse_json(std::string_view text);
// The text of such a token.
std::optional<std::string> bare_token(const Json& value);
bool holds_non_finite(const Json& value);

// A bound on how many copies of a document's text are in memory while it is parsed and rewritten.
inline constexpr std::uint64_t kJsonTextCopies = 10;
// An upper bound on the memory for parsing this text and writing it out again.
std::uint64_t json_memory(std::string_view text);
// The same for a text that comes in pieces.
class JsonMemory {
 public:
  void add(std::string_view text);
  std::uint64_t total() const { return total_; }

 private:
  std::uint64_t total_ = 0;
  std::size_t digits_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

enum class NonFinite {
  bare,    // As they were read, which Python accepts but JSON does not.
  quoted,  // As the strings "NaN", "Infinity" and "-Infinity".
};
// An indent of -1 gives one line.
std::string dump_json(const Json& value, int indent = -1, NonFinite style = NonFinite::quoted);

// These throw ErrorKind::damaged with a message that names `key` or `what`.
const Json& member(const Json& object, std::string_view key);
std::string as_string(const Json& value, std::string_view what);
// Also takes a whole number that is in quotes or has a decimal point.
std::int64_t as_integer(const Json& value, std::string_view what);

// Null if `object` is not an object, or if the member is missing or null.
const Json* find_member(const Json& object, std::string_view key);

}  // namespace headrace
