#include "format/hdf5/attributes.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "base/input_limits.h"
#include "base/utf8.h"
#include "format/hdf5/library.h"
#include "format/hdf5/types.h"
#include "format/netcdf/attribute_json.h"

namespace headrace::hdf5 {
namespace {

using Kind = DataType::Kind;

struct Attribute {
  DataType type;
  Shape shape;
  Values values;
};

Attribute read_attribute(hid_t object, const char* name) {
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  const Type type = read_type(Handle(H5Aget_type(attribute)), TypeOwner::attribute);
  Shape shape = extents_of(Handle(H5Aget_space(attribute))).shape;
  shape.insert(shape.end(), type.stored.shape.begin(), type.stored.shape.end());
  double count = 1;
  for (const std::int64_t extent : shape) count *= static_cast<double>(extent);
  if (!(count * static_cast<double>(type.stored.type.size) <= kMaxMetadataSize)) {
    fail(ErrorKind::unsupported, "is larger than the {} MiB that are supported",
         kMaxMetadataSize / kMiB);
  }
  if (type.stored.type.variable() && type.stored.shape.empty()) check_lengths(attribute, 1);
  const auto read = [&](void* to) { return H5Aread(attribute, type.in_memory, to); };
  return {type.stored.type, shape, Values(type.stored.type, static_cast<std::size_t>(count), read)};
}

std::optional<Attribute> find_attribute(hid_t object, const char* name, H5T_class_t kind) {
  if (!has_attribute(object, name)) return std::nullopt;
  const Handle type(H5Aget_type(Handle(H5Aopen(object, name, H5P_DEFAULT))));
  return H5Tget_class(type) == kind ? std::optional(read_attribute(object, name)) : std::nullopt;
}

std::vector<std::string> attribute_names(hid_t object) {
  struct Listing {
    std::vector<std::string> names;
    CallbackGuard callback;
  } listing;
  const auto collect = [](hid_t, const char* name, const H5A_info_t*, void* state) {
    Listing& to = *static_cast<Listing*>(state);
    return to.callback.run([&] { to.names.emplace_back(name); });
  };
  const Handle creation(is_group(object) ? H5Gget_create_plist(object)
                                         : H5Dget_create_plist(object));
  unsigned order = 0;
  checked(H5Pget_attr_creation_order(creation, &order));
  const H5_index_t index =
      (order & H5P_CRT_ORDER_TRACKED) != 0 ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME;
  const herr_t status = H5Aiterate2(object, index, H5_ITER_INC, nullptr, collect, &listing);
  listing.callback.rethrow();
  checked(status);
  return std::move(listing.names);
}

// AnnData 0.7 points from a column to its categories with a reference in HDF5, and with a relative
// path in Zarr. Returns that path, or an empty string if this attribute is no such reference.
std::string categories_path(hid_t object, const std::string& name) {
  if (name != "categories") return {};
  const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  if (H5Tequal(Handle(H5Aget_type(attribute)), H5T_STD_REF_OBJ) <= 0 ||
      !extents_of(Handle(H5Aget_space(attribute))).shape.empty()) {
    return {};
  }
  hobj_ref_t reference = 0;
  checked(H5Aread(attribute, H5T_STD_REF_OBJ, &reference));
  const auto get = [&](char* buffer, std::size_t size) {
    return H5Rget_name(object, H5R_OBJECT, &reference, buffer, size);
  };
  const std::string path = get(nullptr, 0) > 0 ? get_string(get) : "";
  const std::size_t at = path.find("/__categories/");
  return at == std::string::npos ? "" : path.substr(at + 1);
}

bool is_bookkeeping(std::string_view name, bool scale) {
  const auto among = [&](auto... names) { return ((name == names) || ...); };
  return among("DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST", "_Netcdf4Dimid",
               "_Netcdf4Coordinates", "_NCProperties", "_nc3_strict") ||
         (scale && among("CLASS", "NAME"));
}

}  // namespace

bool has_attribute(hid_t object, const char* name) { return checked(H5Aexists(object, name)) > 0; }

std::vector<std::string> texts_in(hid_t object, const char* name) {
  const auto found = find_attribute(object, name, H5T_STRING);
  if (!found) return {};
  std::vector<std::string> texts(found->values.strings().begin(), found->values.strings().end());
  if (found->type.variable()) return texts;
  for (Bytes rest = found->values.bytes(); !rest.empty(); rest = rest.subspan(found->type.size)) {
    const std::string_view text = as_text(rest.first(found->type.size));
    texts.emplace_back(text.substr(0, text.find('\0')));
  }
  return texts;
}

std::vector<std::int32_t> integers_in(hid_t object, const char* name) {
  const auto found = find_attribute(object, name, H5T_INTEGER);
  std::vector<std::int32_t> integers;
  if (!found || found->type.size < sizeof(std::int32_t)) return integers;
  for (Bytes rest = found->values.bytes(); !rest.empty(); rest = rest.subspan(found->type.size)) {
    integers.push_back(load<std::int32_t>(rest.data()));
  }
  return integers;
}

bool is_scale(hid_t dataset) {
  return texts_in(dataset, "CLASS") == std::vector<std::string>{"DIMENSION_SCALE"};
}

std::string read_attributes(hid_t object, bool netcdf, std::vector<std::string>& warnings,
                            std::string* types) {
  AttributeJson json(warnings);
  const bool scale = is_dataset(object) && is_scale(object);
  for (const std::string& name : attribute_names(object)) {
    if (is_bookkeeping(name, scale)) continue;
    if (const std::string path = categories_path(object, name); !path.empty()) {
      json.add_text(name, path);
      continue;
    }
    std::optional<Attribute> attribute;
    try {
      attribute.emplace(read_attribute(object, name.c_str()));
    } catch (const Error& error) {
      const std::string about = fmt::format("the attribute '{:.80}'", utf8_or_latin1(name));
      if (error.kind() != ErrorKind::unsupported) rethrow_with_name(about, error);
      warnings.push_back(fmt::format("{} is left out: {}", about, error.what()));
      continue;
    }
    const Bytes values = attribute->values.bytes();
    // In NetCDF every attribute is a list, and readers show a list of one as a single value.
    if (netcdf && attribute->shape == Shape{1}) attribute->shape.clear();
    if (values.empty() && attribute->type.kind == Kind::fixed_bytes) {
      json.add_text(name, "");
    } else {
      json.add(name, attribute->type, attribute->shape, values);
    }
  }
  if (types != nullptr) *types = json.types();
  return json.finish();
}

}  // namespace headrace::hdf5
