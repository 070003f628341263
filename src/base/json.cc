#include "base/json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace headrace {
namespace {

// Deeper values go on one line, or their indents could be many times their text.
constexpr int kMaxIndentDepth = 8;

bool is_non_finite(std::string_view token) {
  return token == "NaN" || token == "Infinity" || token == "-Infinity";
}

std::string in_quotes(std::string_view text) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  std::string out = "\"";
  if (std::ranges::all_of(text, plain)) return out.append(text) + '"';
  for (;;) {
    const std::size_t at = find_surrogate(text);
    const std::string part =
        Json(text.substr(0, at)).dump(-1, ' ', false, Json::error_handler_t::replace);
    out.append(part, 1, part.size() - 2);
    if (at == std::string_view::npos) return out + '"';
    out += fmt::format("\\u{:04x}", static_cast<std::uint32_t>(code_points(text.substr(at, 3))[0]));
    text.remove_prefix(at + 3);
  }
}

void write(const Json& value, int indent, int depth, NonFinite style, std::string& out) {
  if (const auto token = bare_token(value)) {
    out += style == NonFinite::quoted && is_non_finite(*token) ? '"' + *token + '"' : *token;
    return;
  }
  if (!value.is_structured() || value.empty()) {
    out += value.is_string() ? in_quotes(value.get_ref<const std::string&>()) : value.dump();
    return;
  }
  const bool one_line = indent < 0 || depth > kMaxIndentDepth ||
                        (value.is_array() && std::ranges::none_of(value, &Json::is_structured));
  const auto new_line = [&](int level) {
    if (!one_line) out += '\n' + std::string(static_cast<std::size_t>(level) * indent, ' ');
  };
  out += value.is_array() ? '[' : '{';
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (item != value.begin()) out += one_line ? ", " : ",";
    new_line(depth + 1);
    if (value.is_object()) out += in_quotes(item.key()) + ": ";
    write(*item, indent, depth + 1, style, out);
  }
  new_line(depth);
  out += value.is_array() ? ']' : '}';
}

}  // namespace

std::optional<std::string> bare_token(const Json& value) {
  if (!value.is_binary()) return std::nullopt;
  return std::string(value.get_binary().begin(), value.get_binary().end());
}

bool holds_non_finite(const Json& value) {
  if (value.is_structured()) return std::ranges::any_of(value, holds_non_finite);
  return is_non_finite(bare_token(value).value_or(""));
}

std::string dump_json(const Json& value, int indent, NonFinite style) {
  std::string text;
  write(value, indent, 0, style, text);
  return text;
}

const Json* find_member(const Json& object, std::string_view key) {
  if (!object.is_object()) return nullptr;
  const auto found = object.find(std::string(key));
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

const Json& member(const Json& object, std::string_view key) {
  const Json* found = find_member(object, key);
  if (found == nullptr) fail(ErrorKind::damaged, "\"{}\" is missing", key);
  return *found;
}

std::string as_string(const Json& value, std::string_view what) {
  if (!value.is_string() ||
      find_surrogate(value.get_ref<const std::string&>()) != std::string::npos) {
    fail(ErrorKind::damaged, "\"{}\" must be a string, not {:.80}", what, dump_json(value));
  }
  return value.get<std::string>();
}

std::int64_t as_integer(const Json& value, std::string_view what) {
  std::optional<std::int64_t> number;
  if (value.is_string()) number = parse_integer(trim(value.get_ref<const std::string&>()));
  if (value.is_number_integer()) number = parse_integer(value.dump());
  if (value.is_number_float()) {
    const auto real = value.get<double>();
    if (std::abs(real) <= 0x1p53 && real == std::floor(real)) {
      number = static_cast<std::int64_t>(real);
    }
  }
  if (!number) {
    fail(ErrorKind::damaged, "\"{}\" must be a whole number below 2^63, not {:.80}", what,
         dump_json(value));
  }
  return *number;
}

}  // namespace headrace
