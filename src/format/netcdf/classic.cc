#include "format/netcdf/classic.h"

#include <map>

#include "base/fail.h"
#include "base/utf8.h"
#include "codec/decode_only_codec.h"
#include "format/contiguous.h"
#include "format/netcdf/attribute_json.h"
#include "format/netcdf/header.h"

namespace headrace {
namespace {

// For longer records, a read for each record costs less than reading the other variables' bytes in
// between.
constexpr std::uint64_t kMaxShortRecordSize = 32 * kKiB;
// The stored size of a run of short records that is read as one chunk. It trades requests against
// memory.
constexpr std::uint64_t kRunSize = 1 * kMiB;

// Extracts one variable's parts from a run of records.
class RecordPartsCodec final : public DecodeOnlyCodec {
 public:
  RecordPartsCodec(std::size_t part_size, std::size_t record_size)
      : DecodeOnlyCodec("none"), part_size_(part_size), record_size_(record_size) {}

  std::size_t max_encoded(std::size_t size) const override {
    return (size / part_size_ - 1) * record_size_ + part_size_;
  }

  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    HEADRACE_ASSERT(in.size() == max_encoded(capacity));
    const MutableBytes out = workspace.buffer(use, capacity);
    for (std::size_t i = 0; i < capacity / part_size_; ++i) {
      std::memcpy(&out[i * part_size_], &in[i * record_size_], part_size_);
    }
    return out;
  }

 private:
  std::size_t part_size_;
  std::size_t record_size_;
};

class RunLocator final : public Locator {
 public:
  RunLocator(PinnedFile file, std::uint64_t offset, std::uint64_t record_size, Metadata metadata)
      : file_(std::move(file)),
        offset_(offset),
        record_size_(record_size),
        metadata_(std::move(metadata)) {}

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    const Grid& grid = metadata_.grid;
    StoredObject stored = {.extents = grid.extents_within(number)};
    stored.codecs.emplace(metadata_.codecs.codecs(), band_range(metadata_, number).size);
    const std::uint64_t start = offset_ + number * grid.chunks[0] * record_size_;
    stored.object = file_.slice({start, stored.codecs->max_encoded()}, options, call);
    return stored;
  }

  void list(Visitor visit, Call& /*call*/) const override {
    for (std::int64_t number = 0; number < metadata_.grid.objects_along[0]; ++number) {
      visit(number, band_range(metadata_, number).size);
    }
  }

  std::string version(Call& call) const override { return file_.checked_version(call); }

 private:
  PinnedFile file_;
  std::uint64_t offset_;
  std::uint64_t record_size_;
  Metadata metadata_;
};

// As lay_out_contiguous(), for a variable that has a part in each of the file's records. Short
// records are read many at a time, together with the other variables' parts in between.
void lay_out_records(const PinnedFile& file, const Shape& shape, std::uint64_t offset,
                     std::uint64_t record_size, Metadata& metadata) {
  const std::size_t value_size = metadata.type.size;
  check_shape(shape, value_size);
  Shape run = shape;
  run[0] = 1;
  const std::uint64_t part_size = Dims(run).product() * value_size;
  if (part_size == record_size) return lay_out_contiguous(file, shape, {offset}, metadata);

  // A truncated file is read record by record, so that the records that exist stay readable.
  const bool whole =
      offset + part_size <= file.size() &&
      std::cmp_less_equal(shape[0] - 1, (file.size() - offset - part_size) / record_size);
  if (record_size > kMaxShortRecordSize || !whole) {
    return lay_out_contiguous(file, shape, {offset, record_size}, metadata);
  }
  run[0] = std::clamp<std::int64_t>(shape[0], 1, static_cast<std::int64_t>(kRunSize / record_size));
  metadata.grid = Grid(shape, run, run, metadata.order, metadata.order, value_size);
  metadata.codecs =
      Chain({std::make_shared<RecordPartsCodec>(part_size, record_size)}, run[0] * part_size);
  metadata.has_native_chunks = false;
  metadata.locator = std::make_shared<RunLocator>(file, offset, record_size, metadata);
}

using netcdf::HeaderReader;
using Variable = HeaderReader::Variable;

// Larger than any file, yet small enough that sums of two sizes do not overflow.
constexpr std::uint64_t kMaxSize = 1ULL << 62;

// The file's record section. Each record holds one part of every variable whose first dimension is
// unlimited.
struct Records {
  std::uint64_t begin = UINT64_MAX;
  std::uint64_t size = 0;
  std::uint64_t parts = 0;
};

bool has_records(const HeaderReader& header, const Variable& variable) {
  return !variable.dimensions.empty() && header.dimensions()[variable.dimensions[0]].length == 0;
}

void add_part(const HeaderReader& header, const Variable& variable, Records& records) {
  std::uint64_t size = variable.type.size;
  for (const std::size_t id : std::span(variable.dimensions).subspan(1)) {
    const std::uint64_t length = header.dimensions()[id].length;
    size = length > kMaxSize / size ? kMaxSize : size * length;
  }
  // Parts are padded to four bytes, unless there is only one.
  ++records.parts;
  if (records.parts == 1) {
    records.size = size;
  } else {
    records.size = round_up<std::uint64_t>(records.size, 4) + round_up<std::uint64_t>(size, 4);
  }
  records.begin = std::min(records.begin, variable.begin);
  if (records.size >= kMaxSize) header.damaged("a record is larger than any file");
}

// Returns the attributes as JSON. If `array` is given, a valid _FillValue also sets its fill value.
std::string read_attributes(HeaderReader& header, std::uint64_t list, Metadata* array,
                            std::string& types, const std::string& name, Call& call) {
  std::vector<std::string> warnings;
  AttributeJson json(warnings);
  header.visit_attributes(list, [&](const HeaderReader::Attribute& attribute) {
    const auto count = static_cast<std::int64_t>(attribute.values.size() / attribute.type.size);
    if (array != nullptr && attribute.name == "_FillValue" && attribute.type == array->type &&
        count == 1) {
      array->fill = Fill(attribute.values, array->type);
    }
    try {
      if (attribute.type.kind == DataType::Kind::fixed_bytes) {
        return json.add_text(attribute.name, as_text(attribute.values));
      }
      json.add(attribute.name, attribute.type, count == 1 ? Shape() : Shape{count},
               attribute.values);
    } catch (const Error& error) {
      rethrow_with_name(name, error);
    }
  });
  for (const std::string& warning : warnings) call.warn(name + ": " + warning);
  types = json.types();
  return json.finish();
}

Metadata read_variable(const PinnedFile& file, HeaderReader& header, const Variable& variable,
                       const Records& records, Call& call) {
  const std::string name = file.name() + "/" + variable.name;
  Metadata metadata = {.format = Format::netcdf,
                       .type = variable.type,
                       .swapped = variable.type.swap_size() > 1,
                       .fill = netcdf_default_fill(variable.type)};
  metadata.attributes =
      read_attributes(header, variable.attributes, &metadata, metadata.attribute_types, name, call);
  Shape shape;
  for (const std::size_t id : variable.dimensions) {
    std::uint64_t length = header.dimensions()[id].length;
    if (length == 0) {
      const std::uint64_t rest = file.size() - std::min(records.begin, file.size());
      length = header.records().value_or(rest / records.size);
    }
    if (length >= kMaxSize) header.damaged("a dimension is longer than any file");
    shape.push_back(static_cast<std::int64_t>(length));
    metadata.dims.emplace_back(utf8_or_latin1(header.dimensions()[id].name));
  }
  try {
    check_shape(shape, variable.type.size);
  } catch (const Error& error) {
    fail(ErrorKind::unsupported, "{}: {}", name, error.what());
  }
  metadata.order = c_order(static_cast<int>(shape.size()));
  if (has_records(header, variable)) {
    metadata.file_encoding = R"({"unlimited": [true]})";
    lay_out_records(file, shape, variable.begin, records.size, metadata);
  } else {
    lay_out_contiguous(file, shape, {variable.begin}, metadata);
  }
  return metadata;
}

// Reads the header's list of variables, and keeps only those that are wanted.
class Variables {
 public:
  Variables(const PinnedFile& file, std::span<const std::string> wanted, Call& call)
      : file_(file), header_(file, call), call_(call) {
    for (const std::string& name : wanted) found_[name];
    end_ = header_.visit_variables([&](const Variable& variable) {
      if (has_records(header_, variable)) add_part(header_, variable, records_);
      const auto slot = found_.find(variable.name);
      if (slot == found_.end()) return;
      if (slot->second) header_.damaged("two variables have one name");
      slot->second = variable;
    });
  }

  std::optional<Member> read(const std::string& name) {
    const std::optional<Variable>& variable = found_.at(name);
    if (!variable) return std::nullopt;
    if (variable->begin < end_ || variable->begin >= kMaxSize) {
      header_.damaged(fmt::format("a variable starts at byte {}", variable->begin));
    }
    return Member{read_variable(file_, header_, *variable, records_, call_)};
  }

 private:
  const PinnedFile& file_;
  HeaderReader header_;
  Call& call_;
  std::map<std::string, std::optional<Variable>> found_;
  Records records_;
  std::uint64_t end_ = 0;
};

}  // namespace

std::optional<Member> read_classic_netcdf(const PinnedFile& file, std::string_view path,
                                          Call& call) {
  if (!path.empty()) {
    const std::string name(path);
    return Variables(file, {&name, 1}, call).read(name);
  }
  HeaderReader header(file, call);
  Member member;
  header.visit_variables(
      [&](const Variable& variable) { member.members.push_back(variable.name); });
  member.attributes = read_attributes(header, header.global_attributes(), nullptr,
                                      member.attribute_types, file.name(), call);
  return member;
}

void read_classic_members(const PinnedFile& file, std::span<const std::string> paths,
                          MemberVisitor visit, Call& call) {
  Variables variables(file, paths, call);
  for (std::size_t index = 0; index < paths.size(); ++index) {
    call.check();
    try {
      if (auto member = variables.read(paths[index])) visit(index, std::move(*member));
    } catch (const Error& error) {
      if (!is_member_error(error)) throw;
    }
  }
}

Fill netcdf_default_fill(const DataType& type) {
  using enum DataType::Kind;
  const auto fill = [&](auto value) {
    return Fill(std::as_bytes(std::span(&value, 1)).first(type.size), type);
  };
  constexpr double kDefaultReal = 0x1.ep122;  // NC_FILL_DOUBLE, about 9.97e36.
  if (type.kind == floating && type.size == 4) return fill(static_cast<float>(kDefaultReal));
  if (type.kind == floating && type.size == 8) return fill(kDefaultReal);
  // An unsigned type uses its maximum, and a signed type its minimum plus one. For 64 bits, both
  // lie one step further inside the range.
  const std::uint64_t further = type.size == 8 ? 1 : 0;
  if (type.kind == unsigned_integer) return fill(UINT64_MAX - further);
  if (type.kind == signed_integer) return fill((1ULL << (8 * type.size - 1)) + 1 + further);
  return {{}, type};
}

}  // namespace headrace
