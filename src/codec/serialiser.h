#pragma once

#include <span>
#include <string_view>

#include "codec/codec.h"

namespace headrace {

// The base of codecs for strings and bytes of variable length. A decoded chunk is an array of
// std::string_view, which point into the codec's input or the workspace's buffers and are valid as
// long as those are. A subclass implements write() and read().
class Serialiser : public BufferedCodec {
 public:
  Role role() const final { return Role::serialiser; }
  std::string label() const final { return name(); }
  CodecTraits traits(std::size_t size) const final;
  std::size_t encode(Bytes in, bool split, MutableBytes out, Workspace& workspace) const final;
  // A serialiser is first in its chain, so `capacity` is the chunk's exact size.
  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const final;

 protected:
  using Strings = std::span<const std::string_view>;

  // Throws for a type of fixed width. Strings must be valid UTF-8 if `text` is set or the type is a
  // string.
  Serialiser(std::string_view name, const DataType& type, bool text);

  static Strings strings_of(Bytes in);
  [[noreturn]] static void fail_count(std::size_t found, std::size_t expected);

 private:
  virtual std::size_t write(Strings strings, MutableBytes out) const = 0;
  virtual void read(Bytes in, std::span<std::string_view> strings, Workspace& workspace) const = 0;

  bool text_;
};

}  // namespace headrace
