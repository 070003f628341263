#include "format/npy/header.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "base/fail.h"
#include "base/function_ref.h"
#include "base/json.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "format/grid.h"

namespace headrace {
namespace {

// These limits bound the recursion, the memory of the result, and the linear search for a key.
constexpr int kMaxDepth = 32;
constexpr int kMaxValues = 50'000;
constexpr std::size_t kMaxKeys = 64;

// Parses the part of Python's literal syntax that .npy headers use: dictionaries, lists, tuples
// (which become arrays), strings, integers, True, False and None. The text is UTF-8. Errors do not
// name the file.
class LiteralParser {
 public:
  explicit LiteralParser(std::string_view text) : text_(text) {}

  Json parse_all() {
    if (!is_utf8(text_)) fail(ErrorKind::damaged, "its text is not UTF-8");
    Json result = value(0);
    skip_space();
    if (at_ < text_.size()) refuse();
    return result;
  }

 private:
  [[noreturn]] void refuse() const {
    fail(ErrorKind::damaged, "its text makes no sense at character {}", at_);
  }

  void skip_space() {
    constexpr std::string_view kSpace(" \t\r\n\0", 5);
    at_ = std::min(text_.find_first_not_of(kSpace, at_), text_.size());
  }

  bool take(std::string_view word) {
    skip_space();
    if (!text_.substr(at_).starts_with(word)) return false;
    at_ += word.size();
    return true;
  }

  char next() {
    if (at_ == text_.size()) refuse();
    return text_[at_++];
  }

  Json value(int depth) {
    if (depth > kMaxDepth || ++values_ > kMaxValues) {
      fail(ErrorKind::unsupported, "has a header of over {} levels or {} values", kMaxDepth,
           kMaxValues);
    }
    if (take("{")) return dictionary(depth);
    if (take("[")) return sequence("]", depth);
    if (take("(")) return sequence(")", depth);
    if (take("True")) return true;
    if (take("False")) return false;
    if (take("None")) return nullptr;
    // Python 2 marks text with a "u".
    if (take("'") || take("\"") || take("u'") || take("u\"")) return string(text_[at_ - 1]);
    return number();
  }

  void items(std::string_view end, FunctionRef<void()> read) {
    while (!take(end)) {
      read();
      if (take(end)) return;
      if (!take(",")) refuse();
    }
  }

  Json sequence(std::string_view end, int depth) {
    Json list = Json::array();
    items(end, [&] { list.push_back(value(depth + 1)); });
    return list;
  }

  Json dictionary(int depth) {
    Json object = Json::object();
    items("}", [&] {
      const Json key = value(depth + 1);
      if (!key.is_string() || !take(":") || object.size() == kMaxKeys) refuse();
      object[key.get<std::string>()] = value(depth + 1);
    });
    return object;
  }

  std::int64_t number() {
    const std::size_t end = std::min(text_.find_first_not_of("-0123456789", at_), text_.size());
    const auto parsed = parse_integer(text_.substr(at_, end - at_));
    if (!parsed) refuse();
    at_ = end;
    take("L");  // Python 2's long integers.
    return *parsed;
  }

  std::string string(char quote) {
    std::string text;
    for (char letter = next(); letter != quote; letter = next()) {
      if (letter == '\\') {
        append_utf8(text, escape());
      } else {
        text += letter;
      }
    }
    return text;
  }

  // Parses the escape sequences that repr() writes.
  std::uint32_t escape() {
    const char letter = next();
    if (const auto found = std::string_view("nrt\\'\"").find(letter); found != text_.npos) {
      return static_cast<std::uint32_t>("\n\r\t\\'\""[found]);
    }
    std::size_t size = 0;  // In hexadecimal digits.
    if (letter == 'x') size = 2;
    if (letter == 'u') size = 4;
    if (letter == 'U') size = 8;
    if (size == 0 || size > text_.size() - at_) refuse();
    const char* const first = text_.data() + at_;
    std::uint32_t point = 0;
    if (std::from_chars(first, first + size, point, 16).ptr != first + size || point > 0x10ffff ||
        is_surrogate(point)) {
      refuse();
    }
    at_ += size;
    return point;
  }

  const std::string_view text_;
  std::size_t at_ = 0;
  int values_ = 0;
};

Json parse_python_literal(std::string_view text) { return LiteralParser(text).parse_all(); }

// Quotes a string as a Python literal. Characters beyond ASCII stay UTF-8.
std::string python_string(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20 || letter == '\'' || letter == '\\') {
      quoted += fmt::format("\\x{:02x}", byte);
    } else {
      quoted += letter;
    }
  }
  return quoted + '\'';
}

constexpr std::size_t kMaxHeaderSize = 1 * kMiB;
constexpr std::size_t kAlignment = 64;  // NumPy pads the header to a multiple of this.

// The size of the magic string, the version and the length field.
std::size_t preamble_size(int version) { return version == 1 ? 10 : 12; }

void refuse_objects(const Json& description) {
  if (description.is_string() && description.get_ref<const std::string&>().starts_with("|O")) {
    fail(ErrorKind::unsupported,
         "holds Python objects, which are stored as a pickle and so are never read. Save it with a "
         "data type of fixed size.");
  }
  if (!description.is_array()) return;
  for (const Json& field : description) {
    if (field.is_array() && field.size() >= 2) refuse_objects(field[1]);
  }
}

void interpret(const Json& dictionary, NpyHeader& header) {
  const Json& order = member(dictionary, "fortran_order");
  const Json& shape = member(dictionary, "shape");
  if (!order.is_boolean()) fail(ErrorKind::damaged, "'fortran_order' is not True or False");
  if (!shape.is_array()) fail(ErrorKind::damaged, "'shape' is not a tuple");
  header.fortran_order = order.get<bool>();
  for (const Json& extent : shape) header.shape.push_back(as_integer(extent, "shape"));
  const Json& description = member(dictionary, "descr");
  refuse_objects(description);
  header.stored = parse_numpy_type(description);
  check_shape(header.shape, header.stored.size);
}

std::string tuple_of(const Shape& extents) {
  return fmt::format("({}{})", fmt::join(extents, ", "), extents.size() == 1 ? "," : "");
}

std::string format_description(const Json& description) {
  if (description.is_string()) return python_string(description.get<std::string>());
  std::vector<std::string> fields;
  for (const Json& field : description) {
    fields.push_back(fmt::format("({}, {}{})", format_description(field[0]),
                                 format_description(field[1]),
                                 field.size() > 2 ? ", " + tuple_of(field[2].get<Shape>()) : ""));
  }
  return fmt::format("[{}]", fmt::join(fields, ", "));
}

}  // namespace

NpyHeader read_npy_header(const PinnedFile& file, Call& call) {
  const Bytes start = file.start();
  if (start.size() < preamble_size(2) || !as_text(start).starts_with(kNpyMagic)) {
    fail(ErrorKind::damaged, "{}: has no whole .npy header (truncated upload?)", file.name());
  }
  const int version = std::to_integer<int>(start[6]);
  if (version < 1 || version > 3 || start[7] != std::byte{0}) {
    fail(ErrorKind::unsupported, "{}: is of .npy version {}.{}, and 1.0 to 3.0 are supported",
         file.name(), version, std::to_integer<int>(start[7]));
  }
  const std::size_t length =
      version == 1 ? load<std::uint16_t>(&start[8]) : load<std::uint32_t>(&start[8]);
  if (length > kMaxHeaderSize) {
    fail(ErrorKind::unsupported, "{}: has a header of {} bytes, and at most 1 MiB is supported",
         file.name(), length);
  }
  NpyHeader header;
  const std::size_t size = preamble_size(version) + length;
  header.bytes = as_text(start).substr(0, size);
  if (size > start.size()) {
    header.bytes.resize(size);
    file.slice({0, size}, {.head = std::as_writable_bytes(std::span(header.bytes))}, call);
  }
  try {
    const std::string_view text = std::string_view(header.bytes).substr(preamble_size(version));
    // Only version 3 of the format is in UTF-8.
    interpret(
        version == 3 ? parse_python_literal(text) : parse_python_literal(latin1_to_utf8(text)),
        header);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unsupported) rethrow_with_name(file.name(), error);
    fail(ErrorKind::damaged, "{}: has a damaged .npy header: {}", file.name(), error.what());
  }
  return header;
}

std::string npy_header_bytes(const DataType& type, const Shape& shape) {
  const std::string text =
      fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}",
                  format_description(numpy_type_to_json(type, /*swapped=*/false)), tuple_of(shape));
  const bool ascii = std::ranges::all_of(
      text, [](char letter) { return static_cast<unsigned char>(letter) < 128; });
  // Version 2 widens the length field to 32 bits, and version 3 also allows UTF-8.
  int version = 1;
  if (text.size() + kAlignment > UINT16_MAX) version = 2;
  if (!ascii) version = 3;
  const std::size_t preamble = preamble_size(version);
  const std::size_t length = round_up(preamble + text.size() + 1, kAlignment) - preamble;
  if (length > kMaxHeaderSize) {
    fail(ErrorKind::unsupported, "the data type has too many fields for a .npy header");
  }
  std::string bytes = fmt::format("{}{:c}{:c}", kNpyMagic, version, 0);
  for (std::size_t rest = length; bytes.size() < preamble; rest >>= 8) {
    bytes += static_cast<char>(rest);
  }
  bytes += text;
  bytes.resize(preamble + length - 1, ' ');
  return bytes + '\n';
}

}  // namespace headrace
