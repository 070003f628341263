#include "format/npy/literal.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/function_ref.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace headrace {
namespace {

// These limits bound the recursion, the memory of the result, and the linear search for a key.
constexpr int kDeepest = 32;
constexpr int kMostValues = 50'000;
constexpr std::size_t kMostKeys = 64;

// Parses the part of Python's literal syntax that .npy headers use: dictionaries, lists, tuples
// (which become arrays), strings, integers, True, False and None. The text is UTF-8. Errors do not
// name the file.
class LiteralParser {
 public:
  explicit LiteralParser(std::string_view text) : text_(text) {}

  Json whole() {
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
    if (depth > kDeepest || ++values_ > kMostValues) {
      fail(ErrorKind::unsupported, "has a header of over {} levels or {} values", kDeepest,
           kMostValues);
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
      if (!key.is_string() || !take(":") || object.size() == kMostKeys) refuse();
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
    const std::size_t size = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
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

}  // namespace

Json parse_python_literal(std::string_view text) { return LiteralParser(text).whole(); }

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

}  // namespace headrace
