#include "format/hdf5/types.h"

#include <algorithm>
#include <array>

#include "base/dims.h"
#include "base/input_limits.h"
#include "base/utf8.h"
#include "format/hdf5/fixed_text.h"

namespace headrace::hdf5 {
namespace {

using enum DataType::Kind;
using Form = StoredType::Form;

// Bounds the recursion on a hostile type.
constexpr int kMaxTypeDepth = 32;

[[noreturn]] void refuse(std::string_view what) {
  fail(ErrorKind::unsupported, "holds {}, which are not supported", what);
}

Handle copy(hid_t type) { return Handle(H5Tcopy(type)); }

// The form of a number that is to become ours of `size` bytes. Only one that has this size, and
// uses all of its bits, can do without libhdf5's conversion.
Form form_of_number(hid_t type, std::size_t size) {
  const std::size_t precision = H5Tget_precision(type);
  if (precision == 0 || checked(H5Tget_offset(type)) + precision > 8 * H5Tget_size(type)) {
    fail(ErrorKind::damaged, "its numbers have bits outside their bytes");
  }
  if (H5Tget_size(type) != size || precision != 8 * size) return Form::library_only;
  const H5T_order_t order = checked(H5Tget_order(type));
  if (order == H5T_ORDER_LE || size == 1) return Form::plain;
  return order == H5T_ORDER_BE ? Form::swapped : Form::library_only;
}

Type read_integer(hid_t type, bool bitfield) {
  const std::size_t size = std::bit_ceil(H5Tget_size(type));
  if (size > 8) refuse("integers of more than 64 bits");
  const bool has_sign = !bitfield && checked(H5Tget_sign(type)) == H5T_SGN_2;
  const std::array<std::array<hid_t, 4>, 3> ours = {
      {{H5T_STD_U8LE, H5T_STD_U16LE, H5T_STD_U32LE, H5T_STD_U64LE},
       {H5T_STD_I8LE, H5T_STD_I16LE, H5T_STD_I32LE, H5T_STD_I64LE},
       {H5T_STD_B8LE, H5T_STD_B16LE, H5T_STD_B32LE, H5T_STD_B64LE}}};
  const int family = bitfield ? 2 : static_cast<int>(has_sign);
  return {{form_of_number(type, size), {has_sign ? signed_integer : unsigned_integer, size}},
          copy(ours[family][std::countr_zero(size)])};
}

Type read_float(hid_t type) {
  std::size_t sign_at = 0;
  std::size_t exponent_at = 0;
  std::size_t exponent = 0;
  std::size_t fraction_at = 0;
  std::size_t fraction = 0;
  checked(H5Tget_fields(type, &sign_at, &exponent_at, &exponent, &fraction_at, &fraction));
  if (exponent > 11 || fraction > 52) refuse("floating-point numbers wider than float64");
  if (exponent == 0 || std::max({sign_at + 1, exponent_at + exponent, fraction_at + fraction}) >
                           8 * H5Tget_size(type)) {
    fail(ErrorKind::damaged, "its numbers have bits outside their bytes");
  }
  const bool usual_bias = H5Tget_ebias(type) == (std::size_t{1} << (exponent - 1)) - 1;
  const auto is_ieee = [&](std::size_t exponent_bits, std::size_t fraction_bits) {
    return exponent == exponent_bits && fraction == fraction_bits && fraction_at == 0 &&
           exponent_at == fraction && sign_at == exponent + fraction && usual_bias &&
           H5Tget_norm(type) == H5T_NORM_IMPLIED;
  };
  if (is_ieee(5, 10) && form_of_number(type, 2) != Form::library_only) {
    Type half = {{form_of_number(type, 2), {floating, 2}}, copy(type)};
    checked(H5Tset_order(half.in_memory, H5T_ORDER_LE));
    return half;
  }
  const bool single = fraction <= 23 && (exponent < 8 || (exponent == 8 && usual_bias));
  const std::size_t size = single ? 4 : 8;
  const Form form = form_of_number(type, size);
  return {{is_ieee(8, 23) || is_ieee(11, 52) ? form : Form::library_only, {floating, size}},
          copy(single ? H5T_IEEE_F32LE : H5T_IEEE_F64LE)};
}

Type read_enum(hid_t type) {
  Type base = read_integer(Handle(H5Tget_super(type)), /*bitfield=*/false);
  const auto has = [&](const char* name, std::uint8_t expected) {
    std::uint8_t value = 0;
    return H5Tenum_valueof(type, name, &value) >= 0 && value == expected;
  };
  if (H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 && has("FALSE", 0) && has("TRUE", 1)) {
    base.stored.type.kind = boolean;
  }
  return base;
}

Type read_string(hid_t type, TypeOwner owner) {
  if (checked(H5Tis_variable_str(type)) > 0) {
    const bool text = owner != TypeOwner::dataset || H5Tget_cset(type) == H5T_CSET_UTF8;
    return {{Form::heap, {text ? string : bytes, sizeof(std::string_view)}}, copy(type)};
  }
  Type fixed = {{.type = {fixed_bytes, H5Tget_size(type)}}, copy(type)};
  const H5T_str_t padding = checked(H5Tget_strpad(type));
  if (padding == H5T_STR_SPACEPAD) fixed.stored.form = Form::spaced;
  if (padding == H5T_STR_NULLTERM && H5Tget_size(type) > 1) fixed.stored.form = Form::terminated;
  checked(H5Tset_strpad(fixed.in_memory, H5T_STR_NULLPAD));
  return fixed;
}

// h5py stores NumPy's dates and durations as opaque values, and names them in the tag.
Type read_opaque(hid_t type) {
  const std::string tag = take_string(H5Tget_tag(type));
  const bool timed = tag.starts_with("NUMPY:<M8") || tag.starts_with("NUMPY:<m8");
  const std::size_t size = H5Tget_size(type);
  return {{.type = timed && size == 8 ? DataType::parse(tag.substr(7)) : DataType{opaque, size}},
          copy(type)};
}

Type read_nested(hid_t type, TypeOwner owner, int depth);

Type read_compound(hid_t type, TypeOwner owner, int depth) {
  StoredType stored;
  std::vector<DataType::Field> fields;
  std::vector<std::pair<std::string, Handle>> members;
  std::size_t packed = 0;
  const auto count = static_cast<unsigned>(checked(H5Tget_nmembers(type)));
  for (unsigned i = 0; i < count; ++i) {
    Type member = read_nested(Handle(H5Tget_member_type(type, i)), owner, depth + 1);
    StoredType& field = stored.fields.emplace_back(std::move(member.stored));
    field.offset = H5Tget_member_offset(type, i);
    members.emplace_back(take_string(H5Tget_member_name(type, i)), std::move(member.in_memory));
    fields.push_back({utf8_or_latin1(members.back().first), field.type, field.shape});
    if (field.offset > H5Tget_size(type) ||
        field.count() * field.size > H5Tget_size(type) - field.offset) {
      fail(ErrorKind::damaged, "the field '{:.80}' lies outside its compound", fields.back().name);
    }
    if (field.form != Form::plain || field.offset != packed) stored.form = Form::fields;
    packed += fields.back().size();
  }
  if (packed != H5Tget_size(type)) stored.form = Form::fields;
  if (std::ranges::count(stored.fields, Form::library_only, &StoredType::form) > 0)
    stored.form = Form::library_only;
  if (count == 0 || packed > kMaxValueSize) refuse("records that are empty or larger than 1 MiB");
  stored.type = {record, packed, {}, fields};
  if (count_strings(stored.type) > 0) {
    stored.form = Form::library_only;
  } else if (owner != TypeOwner::attribute) {
    stored.type = DataType::record_of(fields);
  }

  Handle in_memory(H5Tcreate(H5T_COMPOUND, packed));
  for (std::size_t i = 0, offset = 0; i < count; offset += fields[i++].size()) {
    checked(H5Tinsert(in_memory, members[i].first.c_str(), offset, members[i].second));
  }
  const DataType& part = fields[0].type;
  if (count == 2 && fields[0].name == "r" && fields[1].name == "i" && part.kind == floating &&
      part.size >= 4 && fields[1].type == part && packed == 2 * part.size) {
    stored.type = {complex, packed};
  }
  return {std::move(stored), std::move(in_memory)};
}

Type read_array(hid_t type, TypeOwner owner, int depth) {
  Type base = read_nested(Handle(H5Tget_super(type)), owner, depth + 1);
  std::vector<hsize_t> extents(checked(H5Tget_array_ndims(type)));
  checked(H5Tget_array_dims2(type, extents.data()));
  Shape& shape = base.stored.shape;
  shape.insert(shape.begin(), extents.begin(), extents.end());
  auto size = static_cast<double>(std::max(base.stored.size, base.stored.type.size));
  for (const std::int64_t extent : shape) size *= static_cast<double>(extent);
  if (size < 1 || size > kMaxValueSize || shape.size() > kMaxRank) {
    refuse("array elements that are empty or larger than 1 MiB");
  }
  if (base.stored.form != Form::heap &&
      base.stored.count() * base.stored.size != H5Tget_size(type)) {
    fail(ErrorKind::damaged, "its array type does not have the size of its values");
  }
  base.in_memory = Handle(
      H5Tarray_create2(base.in_memory, static_cast<unsigned>(extents.size()), extents.data()));
  return base;
}

#if H5_VERSION_GE(2, 0, 0)
Type read_complex(hid_t type) {
  Type part = read_float(Handle(H5Tget_super(type)));
  const std::size_t size = 2 * part.stored.type.size;
  if (size < 8) refuse("complex numbers of two float16");
  if (size != H5Tget_size(type)) part.stored.form = Form::library_only;
  return {{part.stored.form, {complex, size}}, Handle(H5Tcomplex_create(part.in_memory))};
}
#endif

Type read_single(hid_t type, H5T_class_t kind, TypeOwner owner, int depth) {
  if (kind == H5T_INTEGER || kind == H5T_BITFIELD) return read_integer(type, kind == H5T_BITFIELD);
  if (kind == H5T_FLOAT) return read_float(type);
  if (kind == H5T_ENUM) return read_enum(type);
  if (kind == H5T_STRING) return read_string(type, owner);
  if (kind == H5T_OPAQUE) return read_opaque(type);
  if (kind == H5T_COMPOUND) return read_compound(type, owner, depth);
#if H5_VERSION_GE(2, 0, 0)
  if (kind == H5T_COMPLEX) return read_complex(type);
#endif
  if (kind == H5T_REFERENCE) refuse("references");
  refuse(kind == H5T_VLEN ? "variable-length sequences" : "values of HDF5's time type");
}

Type read_nested(hid_t type, TypeOwner owner, int depth) {
  if (depth > kMaxTypeDepth) refuse(fmt::format("types nested more than {} deep", kMaxTypeDepth));
  const std::size_t size = H5Tget_size(type);
  if (size == 0 || size > kMaxValueSize) refuse("values that are empty or larger than 1 MiB");
  const H5T_class_t kind = checked(H5Tget_class(type));
  if (kind == H5T_ARRAY) return read_array(type, owner, depth);
  Type single = read_single(type, kind, owner, depth);
  if (kind == H5T_ENUM && H5Tget_size(Handle(H5Tget_super(type))) != size) {
    fail(ErrorKind::damaged, "its enum does not have the size of its integers");
  }
  single.stored.size = size;
  return single;
}

}  // namespace

Type read_type(hid_t type, TypeOwner owner) { return read_nested(type, owner, 0); }

Values::Values(const DataType& type, std::size_t count, FunctionRef<herr_t(void*)> read)
    : bytes_(count * type.size) {
  if (count == 0) return;
  checked(read(bytes_.data()));
  take_strings(type, bytes_.data(), count);
}

void Values::take_strings(const DataType& type, std::byte* values, std::size_t count) {
  if (type.variable()) {
    // libhdf5 has written packed pointers at the start of the buffer, which the wider views
    // replace.
    const std::size_t first = strings_.size();
    for (std::size_t i = 0; i < count; ++i) {
      char* text = nullptr;
      std::memcpy(static_cast<void*>(&text), values + i * sizeof text, sizeof text);
      strings_.push_back(take_string(text));
    }
    for (std::size_t i = 0; i < count; ++i)
      store<std::string_view>(values + i * type.size, strings_[first + i]);
  }
  for (std::size_t i = 0; type.kind == record && i < count; ++i) {
    for (const DataType::Field& field : type.fields) {
      take_strings(field.type, values, field.size() / field.type.size);
      values += field.size();
    }
  }
}

}  // namespace headrace::hdf5
