#include "codec/serialiser.h"

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"

namespace headrace {

Serialiser::Serialiser(std::string_view name, const DataType& type, bool text)
    : text_(text || type.kind == DataType::Kind::string) {
  if (!type.variable()) {
    fail(ErrorKind::damaged, "the codec {} must come first, and is only for strings and bytes",
         name);
  }
}

CodecTraits Serialiser::traits(std::size_t size) const {
  return {
      .grain = size, .scan_memory = buffers(size).total(), .decode_cost = 1.0, .encode_cost = 1.0};
}

std::size_t Serialiser::encode(Bytes in, bool /*split*/, MutableBytes out,
                               Workspace& /*workspace*/) const {
  if (text_ && !std::ranges::all_of(strings_of(in), is_utf8)) {
    fail(ErrorKind::unsupported,
         "cannot hold a string that is not valid UTF-8. Store it as bytes.");
  }
  return write(strings_of(in), out);
}

Bytes Serialiser::decode(Bytes in, std::size_t capacity, Workspace::Use use,
                         Workspace& workspace) const {
  const MutableBytes out = workspace.buffer(use, capacity);
  const std::span strings(reinterpret_cast<std::string_view*>(out.data()),
                          capacity / sizeof(std::string_view));
  read(in, strings, workspace);
  const auto bad = text_ ? std::ranges::find_if_not(strings, is_utf8) : strings.end();
  if (bad != strings.end()) {
    fail(ErrorKind::damaged, "its string {} is not valid UTF-8", bad - strings.begin());
  }
  return out;
}

Serialiser::Strings Serialiser::strings_of(Bytes in) {
  return {reinterpret_cast<const std::string_view*>(in.data()),
          in.size() / sizeof(std::string_view)};
}

void Serialiser::fail_count(std::size_t found, std::size_t expected) {
  fail(ErrorKind::damaged, "holds {} strings, but a chunk of this array has {}", found, expected);
}

}  // namespace headrace
