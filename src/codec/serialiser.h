#pragma once

#include <span>
#include <string_view>

#include "codec/buffered_codec.h"

namespace headrace {

// A codec whose decoded chunk is an array of std::string_view, which last as long as its input and
// the workspace's buffers do.
class Serialiser : public BufferedCodec {
 public:
  Role role() const final { return Role::serialiser; }
  std::string label() const final { return name(); }
  CodecTraits traits(std::size_t size) const final;
  std::size_t encode(Bytes in, bool split, MutableBytes out, Workspace& workspace) const final;
  // A serialiser comes first, so the chunk must fill `capacity`.
  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const final;

 protected:
  using Strings = std::span<const std::string_view>;

  // Refuses a type of fixed width. `text` asks for UTF-8, as a string type does.
  Serialiser(std::string_view name, const DataType& type, bool text);

  static Strings strings_of(Bytes in);
  [[noreturn]] static void fail_count(std::size_t found, std::size_t expected);

 private:
  virtual std::size_t write(Strings strings, MutableBytes out) const = 0;
  virtual void read(Bytes in, std::span<std::string_view> strings, Workspace& workspace) const = 0;

  bool text_;
};

// numcodecs' vlen-utf8 or vlen-bytes: a count, then each string with its length in front.
CodecPointer vlen_codec(bool text, const DataType& type);
// numcodecs' json2, where every item is a string.
CodecPointer json_strings_codec(const Json& configuration, const DataType& type);

}  // namespace headrace
