// parse_json(). It uses nlohmann's parser, but first masks the tokens which that cannot represent,
// and restores them while the tree is built.

#include <algorithm>
#include <charconv>
#include <deque>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/json.h"
#include "base/lfs_pointer.h"
#include "base/utf8.h"

namespace headrace {
namespace {

// The library copies, dumps and compares recursively, so deep nesting could overflow the stack.
constexpr std::size_t kMaxNesting = 256;
// A number with fewer digits and no exponent is never out of range.
constexpr std::size_t kMinDigitsToOverflow = 19;

// A token that a Json cannot hold exactly. In the text that the library parses, it is replaced by
// null, or by "" if it is a string with an unpaired surrogate.
struct MaskedToken {
  std::size_t ordinal;  // Among all nulls and strings, keys included.
  std::string_view token;
};

bool is_out_of_range(std::string_view token) {
  const char* const last = token.data() + token.size();
  const auto overflows = [&](auto number) {
    const auto [end, error] = std::from_chars(token.data(), last, number);
    return end == last && error == std::errc::result_out_of_range;
  };
  const bool exponent = token.find_first_of("eE") != std::string_view::npos;
  if (token.size() < kMinDigitsToOverflow && !exponent) return false;
  if (!overflows(double{}) &&
      !(token[0] == '-' ? overflows(std::int64_t{}) : overflows(std::uint64_t{}))) {
    return false;
  }
  // The token is written back as it is, so it must be a number as JSON spells one.
  std::string small(token.substr(0, token.find_first_of("eE")));
  const std::size_t point = std::min(small.find('.'), small.size());
  if (point > 3) small.erase(3, point - 3);
  return Json::accept(small);
}

// The value of the escape, such as \u00e9, that `text` starts with. Zero if there is none.
char32_t escaped_code(std::string_view text) {
  std::uint32_t code = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return 0;
  return std::from_chars(&text[2], text.data() + 6, code, 16).ptr == text.data() + 6 ? code : 0;
}

std::size_t find_lone_surrogate(std::string_view text) {
  for (std::size_t at = text.find('\\'); at < text.size(); at = text.find('\\', at + 2)) {
    const char32_t code = escaped_code(text.substr(at));
    if (!is_surrogate(code)) continue;
    const char32_t next = escaped_code(text.substr(at + 6));
    if (code >= 0xdc00 || !is_surrogate(next) || next < 0xdc00) return at;
    at += 6;
  }
  return std::string_view::npos;
}

// `text` is what stands between a string's quotes.
std::string unescape(std::string_view text) {
  std::string plain;
  for (;;) {
    const std::size_t at = find_lone_surrogate(text);
    plain += Json::parse('"' + std::string(text.substr(0, at)) + '"').get<std::string>();
    if (at == std::string_view::npos) return plain;
    append_utf8(plain, escaped_code(text.substr(at)));
    text.remove_prefix(at + 6);
  }
}

std::string mask_tokens(std::string_view text, std::deque<MaskedToken>& masked) {
  constexpr std::string_view kDelimiters = "\"{}[],: \t\r\n";
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t at = 0, ordinal = 0; at < text.size();) {
    std::size_t end = at + 1;
    std::string_view placeholder;
    if (text[at] == '"') {
      while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
      const std::string_view inner = text.substr(at + 1, end - at - 1);
      if (end++ < text.size() && find_lone_surrogate(inner) != std::string_view::npos) {
        masked.push_back({ordinal, inner});
        placeholder = "\"\"";
      }
      ++ordinal;
    } else if (kDelimiters.find(text[at]) == std::string_view::npos) {
      end = std::min(text.find_first_of(kDelimiters, at), text.size());
      const std::string_view token = text.substr(at, end - at);
      if (token == "NaN" || token == "Infinity" || token == "-Infinity" || is_out_of_range(token)) {
        masked.push_back({ordinal, token});
        placeholder = "null";
      }
      if (token == "null" || !placeholder.empty()) ++ordinal;
    }
    plain += placeholder.empty() ? text.substr(at, end - at) : placeholder;
    at = end;
  }
  return plain;
}

// The library's own builder takes quadratic time for a large object, and for a list of objects.
class Builder final : public Json::json_sax_t {
 public:
  explicit Builder(std::deque<MaskedToken> masked) : masked_(std::move(masked)) {}

  Json result() { return std::move(values_.front()); }

  bool null() override {
    const auto token = uncover();
    // A bare token is held as a binary value, which no JSON text can produce.
    return add(token ? Json::binary(std::vector<std::uint8_t>(token->begin(), token->end()))
                     : Json());
  }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(text_of(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool key(std::string& value) override {
    keys_.push_back(text_of(value));
    return true;
  }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool start_object(std::size_t /*size*/) override { return open(); }

  bool end_array() override {
    const auto first = values_.end() - close();
    Json::array_t items(std::make_move_iterator(first), std::make_move_iterator(values_.end()));
    values_.erase(first, values_.end());
    return add(std::move(items));
  }

  // A key that repeats has its first place and its last value, as in Python.
  bool end_object() override {
    const std::ptrdiff_t count = close();
    const auto keys = keys_.end() - count;
    const auto values = values_.end() - count;
    std::vector<std::ptrdiff_t> sorted(count);
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::sort(sorted,
                      [&](auto a, auto b) { return std::tie(keys[a], a) < std::tie(keys[b], b); });
    std::vector<bool> repeats(count);
    for (std::ptrdiff_t i = count - 1; i > 0; --i) {
      if (keys[sorted[i]] != keys[sorted[i - 1]]) continue;
      values[sorted[i - 1]] = std::move(values[sorted[i]]);
      repeats[sorted[i]] = true;
    }
    Json::object_t members;
    members.reserve(std::count(repeats.begin(), repeats.end(), false));
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      if (!repeats[i]) members.emplace_back(std::move(keys[i]), std::move(values[i]));
    }
    keys_.erase(keys, keys_.end());
    values_.erase(values, values_.end());
    return add(std::move(members));
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    refuse(error);
  }

  [[noreturn]] static void refuse(const Json::exception& error) {
    const std::string_view message = error.what();
    fail(ErrorKind::damaged, "not valid JSON: {}", message.substr(message.find("] ") + 2, 200));
  }

 private:
  std::optional<std::string_view> uncover() {
    const std::size_t ordinal = seen_++;
    if (masked_.empty() || masked_.front().ordinal != ordinal) return std::nullopt;
    const std::string_view token = masked_.front().token;
    masked_.pop_front();
    return token;
  }
  std::string text_of(const std::string& parsed) {
    const auto token = uncover();
    return token ? unescape(*token) : parsed;
  }
  bool add(Json value) {
    values_.push_back(std::move(value));
    return true;
  }
  bool open() {
    if (starts_.size() == kMaxNesting) {
      fail(ErrorKind::damaged, "the JSON is nested more than {} deep", kMaxNesting);
    }
    starts_.push_back(std::ssize(values_));
    return true;
  }
  // Returns how many values the list or object has.
  std::ptrdiff_t close() {
    const std::ptrdiff_t count = std::ssize(values_) - starts_.back();
    starts_.pop_back();
    return count;
  }

  std::deque<MaskedToken> masked_;
  std::size_t seen_ = 0;
  // The members of all lists and objects that are open, and where those of each start.
  std::deque<Json> values_;
  std::deque<std::string> keys_;
  std::vector<std::ptrdiff_t> starts_;
};

// For text that starts with a UTF-16 byte-order mark, as Windows PowerShell saves it.
std::string decode_utf16_file(std::string_view text) {
  const bool big_endian = text.starts_with('\xFE');
  const Bytes bytes = as_bytes(text.substr(sizeof(char16_t)));
  std::u16string units(bytes.size() / sizeof(char16_t), u'\0');
  for (std::size_t i = 0; i < units.size(); ++i) {
    const std::byte* const unit = &bytes[i * sizeof(char16_t)];
    units[i] = big_endian ? load_big_endian<std::uint16_t>(unit) : load<std::uint16_t>(unit);
  }
  std::optional<std::string> converted = utf16_to_utf8(units);
  if (!converted) fail(ErrorKind::damaged, "is not valid UTF-16: it has an unpaired surrogate");
  return std::move(*converted);
}

}  // namespace

void JsonMemory::add(std::string_view text) {
  // Each value has an entry in two trees and in the lists that build them. A string, list, object
  // or bare token also has a heap allocation. Bare tokens are NaN, Infinity and numbers that are
  // out of range, which have an exponent or many digits.
  constexpr std::string_view kAllocatingCharacters = "\"[{NIeE";
  constexpr std::uint64_t kBytesPerValue = 96;
  constexpr std::uint64_t kBytesPerAllocation = 160;
  total_ += kJsonTextCopies * text.size();
  for (const char letter : text) {
    if (in_string_) {
      in_string_ = escaped_ || letter != '"';
      escaped_ = !escaped_ && letter == '\\';
      continue;
    }
    in_string_ = letter == '"';
    if (letter == ',' || letter == ':') total_ += kBytesPerValue;
    digits_ = letter >= '0' && letter <= '9' ? digits_ + 1 : 0;
    if (digits_ == kMinDigitsToOverflow ||
        kAllocatingCharacters.find(letter) != std::string_view::npos)
      total_ += kBytesPerAllocation;
  }
}

std::uint64_t json_memory(std::string_view text) {
  JsonMemory memory;
  memory.add(text);
  return memory.total();
}

Json parse_json(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return parse_json(decode_utf16_file(text));
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.empty()) fail(ErrorKind::damaged, "is empty, not JSON (interrupted write?)");
  if (starts_lfs_pointer(text)) fail(ErrorKind::damaged, "{}", kLfsPointerCause);
  std::deque<MaskedToken> masked;
  const std::string plain = mask_tokens(text, masked);
  Builder builder(std::move(masked));
  try {
    Json::sax_parse(plain, &builder);
  } catch (const Json::exception& error) {
    Builder::refuse(error);
  }
  return builder.result();
}

}  // namespace headrace
