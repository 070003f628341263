#include "c/options.h"

#include <algorithm>
#include <climits>

#include "base/fail.h"
#include "base/strings.h"
#include "base/suggestion.h"
#include "base/utf8.h"
#include "headrace/detail/typed_input.h"
#include "headrace/text.h"

namespace headrace::c {
namespace {

int to_count(const Json& value) {
  const std::int64_t number = to_integer(value);
  if (number < 0 || number > INT_MAX) refuse_value(value, "a count");
  return static_cast<int>(number);
}

std::uint64_t to_size(const Json& value) { return parse_size(to_word(value)); }

Blocking to_blocking(const Json& value) {
  if (value.is_null()) return Blocking::Rule::none;
  return value.is_array() ? Blocking(to_shape(value)) : Blocking::parse(to_flag_value(value));
}

std::string to_codec(const Json& value) {
  if (value.is_null()) return "none";
  return value.is_structured() ? dump_json(value) : canonical_choice(to_text(value));
}

}  // namespace

Options::Options(const char* text) : given_(Json::object()) {
  if (text == nullptr || trim(text).empty()) return;
  if (!is_utf8(text)) fail(ErrorKind::invalid_argument, "the options are not UTF-8");
  try {
    given_ = parse_json(text);
  } catch (const Error& error) {
    // The parser's quotation of the text could hold a secret.
    const std::string_view cause = error.what();
    fail(ErrorKind::invalid_argument, "the options: {}",
         cause.substr(0, cause.find("; last read")));
  }
  if (!given_.is_object())
    fail(ErrorKind::invalid_argument, "the options must be a JSON object, or NULL");
}

void Options::visit(std::string_view key, FunctionRef<void(const Json&)> use) {
  known_.push_back(key);
  const auto found = given_.find(std::string(key));
  try {
    if (found != given_.end()) use(*found);
  } catch (const Error& error) {
    fail(ErrorKind::invalid_argument, "the option '{}': {}", key, error.what());
  }
}

void Options::refuse_unknown() const {
  for (const auto& item : given_.items()) {
    if (std::ranges::find(known_, item.key()) != known_.end()) continue;
    fail(ErrorKind::invalid_argument, "this function has no option '{:.80}'.{}", item.key(),
         did_you_mean(item.key(), known_));
  }
}

void refuse_value(const Json& value, std::string_view expected) {
  fail(ErrorKind::invalid_argument, "takes {}, not {:.80}", expected,
       dump_json(value, -1, NonFinite::bare));
}

bool to_bool(const Json& value) {
  if (!value.is_boolean()) refuse_value(value, "true or false");
  return value.get<bool>();
}

std::int64_t to_integer(const Json& value) {
  if (!value.is_number()) refuse_value(value, "a whole number");
  return as_integer(value, "it");
}

std::string to_text(const Json& value) {
  if (!value.is_string()) refuse_value(value, "a string");
  std::string text = value.get<std::string>();
  if (text.find('\0') != std::string::npos) refuse_value(value, "a string without a zero byte");
  return text;
}

std::string to_path(const Json& value) { return expand_home(to_text(value)); }

std::string to_word(const Json& value) {
  if (value.is_number()) return dump_json(value);
  if (!value.is_string() || value.get<std::string>().empty())
    refuse_value(value, "a number or a string that is not empty");
  return to_text(value);
}

std::string to_flag_value(const Json& value) {
  if (!value.is_structured() || value.empty()) return to_word(value);
  std::string text;
  for (const auto& item : value.items()) {
    if (!text.empty()) text += ',';
    if (value.is_object()) text += item.key() + '=';
    text += to_word(item.value());
  }
  return text;
}

std::vector<std::string> to_texts(const Json& value) {
  std::vector<std::string> texts;
  if (value.is_array()) {
    for (const Json& item : value) texts.push_back(to_text(item));
  } else {
    const std::string list = to_text(value);
    for (const std::string_view item : split(list, ',')) texts.emplace_back(trim(item));
  }
  return texts;
}

DimensionNames to_dims(const Json& value) {
  DimensionNames dims;
  if (value.is_array()) {
    for (const Json& item : value)
      dims.push_back(item.is_null() ? std::nullopt : std::optional(to_text(item)));
  } else {
    for (const std::string& name : to_texts(value)) dims.emplace_back(name);
  }
  return dims;
}

Shape to_shape(const Json& value) {
  if (value.is_string()) return parse_shape(to_text(value));
  if (!value.is_array()) return {to_integer(value)};
  Shape shape;
  for (const Json& extent : value) shape.push_back(to_integer(extent));
  return shape;
}

std::string to_object_text(const Json& value) {
  if (!value.is_object()) refuse_value(value, "a JSON object");
  return dump_json(value, -1, NonFinite::bare);
}

StorageOptions to_storage_options(const Json& value) {
  // The values may be secrets, so no message quotes them.
  if (!value.is_object()) fail(ErrorKind::invalid_argument, "takes a JSON object");
  StorageOptions options;
  for (const auto& item : value.items()) {
    const Json& setting = item.value();
    if (setting.is_structured()) {
      fail(ErrorKind::invalid_argument, "'{:.80}' takes a string, a number, true or false",
           item.key());
    }
    if (setting.is_null()) continue;
    options[item.key()] = setting.is_string() ? setting.get<std::string>() : dump_json(setting);
  }
  return options;
}

RunOptions read_limits(Options& options) {
  RunOptions run;
  options.read("memory", run.memory, to_size);
  options.read("threads", run.threads, to_count);
  options.read("sync", run.sync, to_bool);
  options.read("scratch", run.scratch, to_path);
  return run;
}

Layout read_layout(Options& options, bool has_source) {
  Layout layout;
  if (!has_source) {
    layout = {.chunks = Blocking::Rule::automatic,
              .shards = Blocking::Rule::none,
              .codec = "blosc-zstd:1"};
  }
  options.read("format", layout.format,
               [](const Json& value) { return canonical_choice(to_text(value)); });
  options.visit("chunks", [&](const Json& value) { layout.chunks = to_blocking(value); });
  options.visit("shards", [&](const Json& value) { layout.shards = to_blocking(value); });
  options.visit("codec", [&](const Json& value) { layout.codec = to_codec(value); });
  options.read("checksum", layout.checksum, to_bool);
  return layout;
}

std::optional<Pyramid> read_pyramid(Options& options, std::optional<Pyramid> implied) {
  std::optional<Pyramid> pyramid = std::move(implied);
  options.visit("pyramid", [&](const Json& value) {
    if (value.is_null() || value == false) return;
    const bool automatic =
        value == true || (value.is_string() && lowercase(to_text(value)) == "auto");
    if (!automatic && !value.is_number()) refuse_value(value, R"("auto" or a number of levels)");
    if (!pyramid) pyramid.emplace();
    pyramid->levels = automatic ? std::nullopt : std::optional(to_count(value));
  });
  std::string voxel_size;
  options.read("voxel_size", voxel_size, to_flag_value);
  if (pyramid) {
    pyramid->voxel_size = voxel_size;
  } else if (!voxel_size.empty()) {
    fail(ErrorKind::invalid_argument, "the option 'voxel_size' goes with 'pyramid'");
  }
  return pyramid;
}

}  // namespace headrace::c
