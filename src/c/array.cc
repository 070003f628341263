// hr_open(), hr_create(), and the functions of an hr_array.
#include "headrace/array.h"

#include "base/strings.h"
#include "c/arguments.h"
#include "c/context.h"
#include "c/options.h"
#include "format/fill_value.h"
#include "headrace/text.h"

using namespace headrace;
using namespace headrace::c;

struct hr_array {
  const Array array;
  const RunOptions limits;
  // Copies, so that the functions without a context need not allocate.
  const Shape shape = array.shape();
  const DataType type = array.type();
  const std::string dtype = type.name();
};

namespace {

Array::Mode to_mode(const Json& value) {
  const std::string mode = to_text(value);
  if (mode != "r" && mode != "r+") refuse_value(value, R"("r" or "r+")");
  return mode == "r" ? Array::Mode::read : Array::Mode::read_write;
}

// A box of an array that has been checked against the array and the caller's buffer.
struct CheckedBox {
  CheckedBox(const hr_array& array, std::int32_t rank, const std::int64_t* start,
             const std::int64_t* count, const void* values, std::uint64_t size) {
    if (rank != std::ssize(array.shape)) {
      fail(ErrorKind::invalid_argument, "the array has {}, but rank is {}",
           counted_axes(array.shape.size()), rank);
    }
    for (int axis = 0; axis < rank; ++axis) {
      const std::int64_t extent = array.shape[axis];
      const std::int64_t first = start != nullptr ? start[axis] : 0;
      if (first < 0 || first > extent) {
        fail(ErrorKind::out_of_range, "axis {} has the extent {}, so a box cannot start at {}",
             axis, extent, first);
      }
      const std::int64_t length = count != nullptr ? count[axis] : extent - first;
      if (length < 0 || length > extent - first) {
        fail(ErrorKind::out_of_range,
             "axis {} has the extent {}, so it has no {} values from {} on", axis, extent, length,
             first);
      }
      selection.emplace_back(Slice{first, first + length});
      shape.push_back(length);
    }
    if (const std::uint64_t needed = dense_size(shape, array.type); size != needed) {
      fail(ErrorKind::invalid_argument, "a box of {} {} has {}, but size is {}",
           format_shape(shape), array.dtype, counted(needed, "byte"), size);
    }
    if (size > 0) not_null(values, "values");
  }

  Selection selection;
  Shape shape;
};

Json describe_array(const Array& array) {
  Json dims = Json::array();
  for (const auto& name : array.dims()) dims.push_back(name ? Json(*name) : Json());
  const auto shards = array.shards();
  const auto fill = array.fill_value();
  const DataType type = array.type();
  Json description;
  description["shape"] = array.shape();
  description["dtype"] = type.name();
  description["format"] = array.format();
  description["chunks"] = array.chunks();
  description["shards"] = shards ? Json(*shards) : Json();
  description["codec"] = array.codec();
  description["checksum"] = array.checksum();
  description["fill_value"] = fill ? fill_to_json(Fill(*fill, type), type, Format::zarr3) : Json();
  description["dims"] = dims.empty() ? Json() : dims;
  description["attrs"] = parse_json(array.attributes());
  return description;
}

}  // namespace

hr_status hr_open(hr_context* context, const char* location, const char* options,
                  hr_array** array) {
  if (array != nullptr) *array = nullptr;
  return run_call(context, [&] {
    not_null(array, "array");
    Location where = location_argument(location, "location");
    Options given(options);
    Array::Mode mode = Array::Mode::read;
    given.read("mode", mode, to_mode);
    given.read("storage_options", where.options, to_storage_options);
    const RunOptions limits = read_limits(given);
    given.refuse_unknown();
    *array = new hr_array{Array::open(where, mode, context->watched(limits)), limits};
  });
}

hr_status hr_create(hr_context* context, const char* location, const char* dtype, int32_t rank,
                    const int64_t* shape, const char* options, hr_array** array) {
  if (array != nullptr) *array = nullptr;
  return run_call(context, [&] {
    not_null(array, "array");
    Location where = location_argument(location, "location");
    ArraySpec spec = {.shape = shape_argument(rank, shape, "shape"), .type = dtype_argument(dtype)};
    Options given(options);
    spec.layout = read_layout(given, /*has_source=*/false);
    given.read("fill_value", spec.fill_value, [&](const Json& value) {
      const Fill fill = parse_fill(value, spec.type);
      return std::vector(fill.stated().begin(), fill.stated().end());
    });
    given.read("dims", spec.dims, to_dims);
    given.read("attrs", spec.attributes, to_object_text);
    given.read("overwrite", spec.overwrite, to_bool);
    given.read("storage_options", where.options, to_storage_options);
    const RunOptions limits = read_limits(given);
    given.refuse_unknown();
    *array = new hr_array{Array::create(where, spec, context->watched(limits)), limits};
  });
}

void hr_array_free(hr_array* array) { delete array; }

int32_t hr_array_rank(const hr_array* array) {
  return array != nullptr ? static_cast<int32_t>(array->shape.size()) : -1;
}

int64_t hr_array_extent(const hr_array* array, int32_t axis) {
  return axis >= 0 && axis < hr_array_rank(array) ? array->shape[axis] : -1;
}

int64_t hr_array_item_size(const hr_array* array) {
  return array != nullptr ? static_cast<int64_t>(array->type.size) : -1;
}

const char* hr_array_dtype(const hr_array* array) {
  return array != nullptr ? array->dtype.c_str() : "";
}

hr_status hr_array_describe(hr_context* context, const hr_array* array) {
  return run_call(context, [&] {
    context->result = dump_json(describe_array(not_null(array, "array")->array));
  });
}

hr_status hr_read(hr_context* context, const hr_array* array, int32_t rank, const int64_t* start,
                  const int64_t* count, void* values, uint64_t size) {
  return run_call(context, [&] {
    const CheckedBox box(*not_null(array, "array"), rank, start, count, values, size);
    array->array.read(box.selection, {values, array->type, box.shape},
                      context->watched(array->limits));
  });
}

hr_status hr_write(hr_context* context, const hr_array* array, int32_t rank, const int64_t* start,
                   const int64_t* count, const void* values, uint64_t size) {
  return run_call(context, [&] {
    const CheckedBox box(*not_null(array, "array"), rank, start, count, values, size);
    array->array.write(box.selection, View{values, array->type, box.shape},
                       context->watched(array->limits));
  });
}
