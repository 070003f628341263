// numcodecs' json2 for strings. A chunk is one JSON list: the items, nested like the chunk's axes,
// then NumPy's type, then the shape.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "codec/factories.h"
#include "codec/serialiser.h"
#include "codec/settings.h"

namespace headrace {
namespace {

// Enough for what surrounds the items: the brackets, the type and a shape of one axis.
constexpr std::size_t kFraming = 32;
// Enough for NumPy's 64 axes.
constexpr int kMaxDepth = 65;

bool needs_escape(char letter) {
  return letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < 0x20;
}

[[noreturn]] void fail_not_strings() {
  fail(ErrorKind::unsupported, "holds JSON objects other than strings, which are not supported");
}

// Takes the values of a chunk from the parser one by one, so that no JSON tree is built.
class Collector {
 public:
  Collector(std::span<std::string_view> strings, MutableBytes characters)
      : strings_(strings), characters_(characters) {}

  void take(const Json& value, int depth) {
    if (taken_ < strings_.size()) {
      if (taken_ == 0) item_depth_ = depth;
      if (depth != item_depth_) fail_not_strings();
      strings_[taken_] = keep(value);
    } else if (taken_ == strings_.size()) {
      valid_ = depth == 1 && value.is_string();
    } else {
      valid_ = valid_ && depth == 2 && value.is_number_unsigned();
      if (valid_) count_ *= value.get<std::size_t>();
      ++rank_;
    }
    ++taken_;
  }

  void finish() const {
    if (!valid_ || count_ != strings_.size()) {
      fail(ErrorKind::damaged, "does not hold the {} strings that a chunk of this array has",
           strings_.size());
    }
    if (item_depth_ != std::max(rank_, 1)) fail_not_strings();
  }

 private:
  std::string_view keep(const Json& value) {
    // These are what zarr-python leaves where nothing was written.
    if (value.is_null() || (value.is_number_integer() && value == 0)) return {};
    if (!value.is_string()) fail_not_strings();
    const Bytes text = as_bytes(value.get_ref<const std::string&>());
    std::ranges::copy(text, characters_.begin());
    return as_text(std::exchange(characters_, characters_.subspan(text.size())).first(text.size()));
  }

  std::span<std::string_view> strings_;
  MutableBytes characters_;
  std::size_t taken_ = 0;
  int item_depth_ = 0;
  bool valid_ = false;
  std::size_t count_ = 1;
  int rank_ = 0;
};

class JsonStrings final : public Serialiser {
 public:
  explicit JsonStrings(const DataType& type) : Serialiser("json2", type, /*text=*/true) {}

  std::string name() const override { return "json2"; }
  std::string configuration(Dialect /*dialect*/) const override { return "{}"; }

  std::size_t max_encoded(std::size_t size) const override {
    return kFraming + size / sizeof(std::string_view) * 3;
  }

  std::size_t max_encoded_for(Bytes in) const override {
    std::size_t size = max_encoded(in.size());
    for (const std::string_view string : strings_of(in)) {
      size += string.size() + 5 * std::ranges::count_if(string, needs_escape);
    }
    return size;
  }

 private:
  // Zarr readers reshape what the codec gives them, so one axis serves for any chunk.
  std::size_t write(Strings strings, MutableBytes out) const override {
    char* const start = reinterpret_cast<char*>(out.data());
    char* at = start;
    *at++ = '[';
    for (const std::string_view string : strings) {
      *at++ = '"';
      for (const char letter : string) {
        if (needs_escape(letter)) {
          at = fmt::format_to(at, "\\u{:04x}", static_cast<int>(letter));
        } else {
          *at++ = letter;
        }
      }
      *at++ = '"';
      *at++ = ',';
    }
    return fmt::format_to(at, R"("|O",[{}]])", strings.size()) - start;
  }

  void read(Bytes in, std::span<std::string_view> strings, Workspace& workspace) const override {
    // The parser holds a string three times over, and one may be nearly the whole chunk.
    workspace.reserve(Workspace::Use::decompressor, 3 * in.size());
    Collector collector(strings, workspace.buffer(Workspace::Use::block, in.size()));
    const auto visit = [&](int depth, Json::parse_event_t event, const Json& value) {
      if (depth > kMaxDepth || event == Json::parse_event_t::object_start) fail_not_strings();
      if (event == Json::parse_event_t::value) collector.take(value, depth);
      return event == Json::parse_event_t::array_start;
    };
    try {
      const Json nothing = Json::parse(as_text(in), visit);
    } catch (const Json::exception&) {
      fail(ErrorKind::damaged, "is not valid JSON (truncated upload?)");
    }
    collector.finish();
  }
};

}  // namespace

CodecPointer json_strings_codec(const Json& configuration, const DataType& type) {
  const std::string encoding = read_text_setting(configuration, "encoding");
  if (!encoding.empty() && encoding != "utf-8" && encoding != "utf8") {
    fail(ErrorKind::unsupported, "the codec json2 is supported for UTF-8, not '{:.80}'", encoding);
  }
  return std::make_shared<JsonStrings>(type);
}

}  // namespace headrace
