#include "format/npy/header.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/utf8.h"
#include "format/grid.h"
#include "format/npy/literal.h"

namespace headrace {
namespace {

constexpr std::size_t kLargestHeader = 1 * kMiB;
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

std::string spell(const Json& description) {
  if (description.is_string()) return python_string(description.get<std::string>());
  std::vector<std::string> fields;
  for (const Json& field : description) {
    fields.push_back(fmt::format("({}, {}{})", spell(field[0]), spell(field[1]),
                                 field.size() > 2 ? ", " + tuple_of(field[2].get<Shape>()) : ""));
  }
  return fmt::format("[{}]", fmt::join(fields, ", "));
}

}  // namespace

NpyHeader read_npy_header(const PinnedFile& file, Call& call) {
  const Bytes start = file.start();
  if (start.size() < preamble_size(2) || !as_text(start).starts_with(kNpyMark)) {
    fail(ErrorKind::damaged, "{}: has no whole .npy header (truncated upload?)", file.name());
  }
  const int version = std::to_integer<int>(start[6]);
  if (version < 1 || version > 3 || start[7] != std::byte{0}) {
    fail(ErrorKind::unsupported, "{}: is of .npy version {}.{}, and 1.0 to 3.0 are supported",
         file.name(), version, std::to_integer<int>(start[7]));
  }
  const std::size_t length =
      version == 1 ? load<std::uint16_t>(&start[8]) : load<std::uint32_t>(&start[8]);
  if (length > kLargestHeader) {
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
    if (error.kind() == ErrorKind::unsupported) fail_about(file.name(), error);
    fail(ErrorKind::damaged, "{}: has a damaged .npy header: {}", file.name(), error.what());
  }
  return header;
}

std::string npy_header_bytes(const DataType& type, const Shape& shape) {
  const std::string text = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}",
                                       spell(numpy_type_to_json(type, false)), tuple_of(shape));
  const bool ascii = std::ranges::all_of(
      text, [](char letter) { return static_cast<unsigned char>(letter) < 128; });
  const int version = !ascii ? 3 : text.size() + kAlignment > UINT16_MAX ? 2 : 1;
  const std::size_t preamble = preamble_size(version);
  const std::size_t length = round_up(preamble + text.size() + 1, kAlignment) - preamble;
  if (length > kLargestHeader) {
    fail(ErrorKind::unsupported, "the data type has too many fields for a .npy header");
  }
  std::string bytes = fmt::format("{}{:c}{:c}", kNpyMark, version, 0);
  for (std::size_t rest = length; bytes.size() < preamble; rest >>= 8) {
    bytes += static_cast<char>(rest);
  }
  bytes += text;
  bytes.resize(preamble + length - 1, ' ');
  return bytes + '\n';
}

}  // namespace headrace
