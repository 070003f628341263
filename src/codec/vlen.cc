#include <algorithm>

#include "base/fail.h"
#include "base/strings.h"
#include "codec/factories.h"
#include "codec/serialiser.h"

namespace headrace {
namespace {

constexpr std::size_t kLength = sizeof(std::uint32_t);

class Vlen final : public Serialiser {
 public:
  Vlen(std::string_view name, const DataType& type, bool text)
      : Serialiser(name, type, text), name_(name) {}

  std::string name() const override { return name_; }
  std::string configuration(Dialect /*dialect*/) const override { return "{}"; }

  std::size_t max_encoded(std::size_t size) const override {
    return kLength + size / sizeof(std::string_view) * kLength;
  }

  std::size_t max_encoded_for(Bytes in) const override {
    std::size_t size = max_encoded(in.size());
    for (const std::string_view string : strings_of(in)) size += string.size();
    return size;
  }

 private:
  std::size_t write(Strings strings, MutableBytes out) const override {
    store(out.data(), static_cast<std::uint32_t>(strings.size()));
    std::byte* at = out.data() + kLength;
    for (const std::string_view string : strings) {
      store(at, static_cast<std::uint32_t>(string.size()));
      at = std::ranges::copy(as_bytes(string), at + kLength).out;
    }
    return at - out.data();
  }

  void read(Bytes in, std::span<std::string_view> strings, Workspace& workspace) const override {
    const auto take = [&](std::size_t size) {
      if (size > in.size()) {
        fail(ErrorKind::damaged, "has a string that runs past its end (truncated upload?)");
      }
      return std::exchange(in, in.subspan(size)).first(size);
    };
    const auto take_number = [&] { return load<std::uint32_t>(take(kLength).data()); };
    if (const std::size_t count = take_number(); count != strings.size()) {
      fail_count(count, strings.size());
    }
    for (std::string_view& string : strings) string = as_text(take(take_number()));
    if (!is_padding(in)) {
      fail(ErrorKind::damaged, "has {} after its last string", counted(in.size(), "byte"));
    }
    if (!in.empty()) note_lenient_decode(workspace);
  }

  std::string name_;
};

}  // namespace

CodecPointer vlen_codec(bool text, const DataType& type) {
  return std::make_shared<Vlen>(text ? "vlen-utf8" : "vlen-bytes", type, text);
}

}  // namespace headrace
