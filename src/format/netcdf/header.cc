#include "format/netcdf/header.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/input_limits.h"

namespace headrace::netcdf {
namespace {

constexpr std::uint32_t kDimensionsTag = 10;
constexpr std::uint32_t kVariablesTag = 11;
constexpr std::uint32_t kAttributesTag = 12;

// Limits against damaged headers. The NetCDF library allows names of 256 bytes and 1024 axes.
constexpr std::uint64_t kMaxNameLength = 4096;
constexpr std::uint64_t kMaxAxes = 1024;
constexpr std::uint64_t kMaxDimensions = 1 << 18;

constexpr std::array kTypes = {"i1", "S1", "i2", "i4", "f4", "f8", "u1", "u2", "u4", "i8", "u8"};

}  // namespace

HeaderReader::HeaderReader(const PinnedFile& file, Call& call)
    : file_(file), call_(call), reader_(file, call) {
  const std::uint64_t magic = number(4);
  const std::uint64_t version = magic & 0xFF;
  constexpr std::uint64_t kCdf = 0x434446;  // "CDF" in ASCII.
  if (magic >> 8 != kCdf || (version != 1 && version != 2 && version != 5)) {
    damaged("it does not start with CDF and a version");
  }
  count_size_ = version == 5 ? 8 : 4;
  offset_size_ = version == 1 ? 4 : 8;
  if (const std::uint64_t stated = count(); stated != (version == 5 ? UINT64_MAX : UINT32_MAX)) {
    records_ = stated;
  }
  for (std::uint64_t left = list_of(kDimensionsTag, "dimensions"); left > 0; --left) {
    if (dimensions_.size() == kMaxDimensions) {
      fail(ErrorKind::unsupported, "{}: has more than the {} dimensions that are supported",
           file.name(), kMaxDimensions);
    }
    dimensions_.push_back({name(), count()});
  }
  if (std::ranges::count(dimensions_, 0U, &Dimension::length) > 1) {
    damaged("more than one dimension is unlimited");
  }
  global_attributes_ = skip_attributes();
  variables_ = at_;
}

std::uint64_t HeaderReader::visit_variables(FunctionRef<void(const Variable&)> visit) {
  at_ = variables_;
  for (std::uint64_t left = list_of(kVariablesTag, "variables"); left > 0; --left) {
    Variable variable = {.name = name()};
    const std::uint64_t rank = count();
    if (rank > kMaxAxes) damaged(fmt::format("a variable has {} dimensions", rank));
    for (std::uint64_t axis = 0; axis < rank; ++axis) {
      const std::uint64_t id = count();
      if (id >= dimensions_.size()) damaged("a variable has a dimension that the file lacks");
      if (axis > 0 && dimensions_[id].length == 0) {
        damaged("a variable's unlimited dimension is not its first");
      }
      variable.dimensions.push_back(id);
    }
    variable.attributes = skip_attributes();
    variable.type = type();
    count();  // Its size, which writers cut off at 4 GiB and round in different ways.
    variable.begin = number(offset_size_);
    visit(variable);
  }
  return at_;
}

void HeaderReader::visit_attributes(std::uint64_t list, FunctionRef<void(const Attribute&)> visit) {
  at_ = list;
  for (std::uint64_t left = list_of(kAttributesTag, "attributes"); left > 0; --left) {
    Attribute attribute = {.name = name(), .type = type()};
    const std::size_t size = attribute.type.size;
    const std::uint64_t length = count();
    const std::uint64_t start = skip(length, size);
    attribute.values.resize(length * size);
    const MutableBytes values = attribute.values;
    reader_.read(start, values, call_);
    for (std::size_t i = 0; i < length; ++i) std::ranges::reverse(values.subspan(i * size, size));
    visit(attribute);
  }
}

void HeaderReader::damaged(std::string_view cause) const {
  fail(ErrorKind::damaged, "{}: the NetCDF header is damaged: {}", file_.name(), cause);
}

std::uint64_t HeaderReader::skip(std::uint64_t count, std::size_t size) {
  if (count > (file_.size() - std::min(at_, file_.size())) / size) {
    damaged("it goes on past the end of the file (truncated upload?)");
  }
  if (at_ + count * size > kMaxMetadataSize) {
    fail(ErrorKind::unsupported, "{}: its header is larger than the {} MiB that are supported",
         file_.name(), kMaxMetadataSize / kMiB);
  }
  return std::exchange(at_, at_ + round_up<std::uint64_t>(count * size, 4));
}

std::uint64_t HeaderReader::number(std::size_t size) {
  std::array<std::byte, 8> bytes = {};
  reader_.read(skip(1, size), MutableBytes(bytes).last(size), call_);
  return load_big_endian<std::uint64_t>(bytes.data());
}

std::uint64_t HeaderReader::list_of(std::uint32_t tag, std::string_view what) {
  const std::uint64_t found = number(4);
  const std::uint64_t length = count();
  if (found != tag && (found != 0 || length != 0)) {
    damaged(fmt::format("a list of {} is not where it should be", what));
  }
  return length;
}

std::string HeaderReader::name() {
  const std::uint64_t length = count();
  if (length > kMaxNameLength) damaged(fmt::format("a name has {} bytes", length));
  std::string text(length, '\0');
  reader_.read(skip(length, 1), std::as_writable_bytes(std::span(text)), call_);
  // Some writers count a terminator.
  text.resize(std::min(text.find('\0'), text.size()));
  if (text.empty()) damaged("a name is empty");
  return text;
}

DataType HeaderReader::type() {
  const std::uint64_t code = number(4);
  if (code < 1 || code > kTypes.size()) damaged(fmt::format("there is no type {}", code));
  return DataType::parse(kTypes[code - 1]);
}

std::uint64_t HeaderReader::skip_attributes() {
  const std::uint64_t start = at_;
  for (std::uint64_t left = list_of(kAttributesTag, "attributes"); left > 0; --left) {
    name();
    const std::size_t size = type().size;
    skip(count(), size);
  }
  return start;
}

}  // namespace headrace::netcdf
