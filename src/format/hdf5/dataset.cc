#include "format/hdf5/dataset.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>

#include "base/fail.h"
#include "base/strings.h"
#include "codec/hdf5/value_codecs.h"
#include "format/contiguous.h"
#include "format/hdf5/attributes.h"
#include "format/hdf5/dimensions.h"
#include "format/hdf5/file_encoding.h"
#include "format/hdf5/filters.h"
#include "format/hdf5/fixed_text.h"
#include "format/hdf5/global_heap.h"
#include "format/hdf5/library.h"
#include "format/hdf5/links.h"
#include "format/hdf5/locators.h"
#include "format/hdf5/types.h"
#include "format/netcdf/classic.h"

namespace headrace::hdf5 {
namespace {

// Bounds the recursion, since virtual datasets can form a cycle.
constexpr int kMaxSourceDepth = 8;

std::size_t chunk_size(hid_t dataset, hid_t creation) {
  std::array<hsize_t, H5S_MAX_RANK> chunk = {};
  const int rank = checked(H5Pget_chunk(creation, H5S_MAX_RANK, chunk.data()));
  auto size = static_cast<double>(H5Tget_size(Handle(H5Dget_type(dataset))));
  for (int axis = 0; axis < rank; ++axis) size *= static_cast<double>(chunk[axis]);
  return static_cast<std::size_t>(std::min(size, 0x1p50));
}

// Unescapes the name of a virtual dataset's source, in which %% is a percent sign. It throws for
// %b, which stands for a number.
std::string literal_name(std::string name) {
  for (std::size_t at = 0; (at = name.find('%', at)) != std::string::npos; name.erase(at++, 1)) {
    if (name[at + 1] == '%') continue;
    fail(ErrorKind::unsupported,
         "is a virtual dataset with numbered sources ('{:.80}'), which is not supported", name);
  }
  return name;
}

// Throws ErrorKind::unsupported if the dataset's values lie in other files.
void require_within_file(hid_t creation) {
  if (checked(H5Pget_external_count(creation)) == 0) return;
  std::array<char, 200> name = {};
  checked(H5Pget_external(creation, 0, name.size() - 1, name.data(), nullptr, nullptr));
  fail(ErrorKind::unsupported,
       "has external storage in '{}', and other files are not followed. h5repack can bring it "
       "inside.",
       name.data());
}

void check_sources(hid_t dataset, int depth, std::set<std::string>& checked_sources,
                   LibraryNeeds& needs) {
  const Handle creation(H5Dget_create_plist(dataset));
  require_within_file(creation);
  for (const Filter& filter : read_filters(creation, {})) {
    // A plug-in that libhdf5 has now may be our own, which could not be unregistered.
    if (filter.codec && filter.number >= H5Z_FILTER_RESERVED) {
      needs.plugins.insert(filter.number);
    } else if (H5Zfilter_avail(filter.number) <= 0) {
      fail_missing_filter(filter);
    }
  }
  const H5D_layout_t layout = checked(H5Pget_layout(creation));
  if (layout == H5D_CHUNKED) {
    needs.chunk_size = std::max(needs.chunk_size, chunk_size(dataset, creation));
  }
  if (layout != H5D_VIRTUAL) return;
  if (depth > kMaxSourceDepth) {
    fail(ErrorKind::unsupported,
         "is a virtual dataset whose sources go round in a circle, or more than {} deep",
         kMaxSourceDepth);
  }
  const Handle root = follow(dataset, "/");
  std::size_t count = 0;
  checked(H5Pget_virtual_count(creation, &count));
  for (std::size_t i = 0; i < count; ++i) {
    const auto text = [&](auto get) {
      return get_string([&](char* to, std::size_t size) { return get(creation, i, to, size); });
    };
    if (const std::string file = text(H5Pget_virtual_filename); file != ".") {
      fail(ErrorKind::unsupported,
           "is a virtual dataset with values in other files, which are not followed. Open "
           "'{:.200}' itself.",
           file);
    }
    const std::string name = literal_name(text(H5Pget_virtual_dsetname));
    if (checked_sources.contains(name)) continue;
    const Handle source = follow(root, name);
    if (source.empty() || !is_dataset(source)) {
      fail(ErrorKind::damaged, "is a virtual dataset whose source '{:.200}' is missing", name);
    }
    check_sources(source, depth + 1, checked_sources, needs);
    checked_sources.insert(name);
  }
}

// Throws unless libhdf5 can read the dataset. Every source of a virtual one must exist, lie in this
// file and be readable, because libhdf5 silently reads any other as fill.
LibraryNeeds library_needs(hid_t dataset) {
  std::set<std::string> checked_sources;
  LibraryNeeds needs;
  check_sources(dataset, 0, checked_sources, needs);
  return needs;
}

// Whether AnnData reads the dataset as text. Its writers in R and Julia do not mark it as UTF-8.
bool is_anndata_text(hid_t dataset) {
  const std::vector<std::string> encoding = texts_in(dataset, "encoding-type");
  return encoding.size() == 1 && (encoding[0] == "string" || encoding[0] == "string-array");
}

using Form = StoredType::Form;

// The size of a band of an unchunked dataset that needs converting. Each worker holds a whole band,
// so it trades memory against the overhead for each band.
constexpr std::size_t kBandSize = 1 * kMiB;
// The lengths of strings are not known in advance, so a band holds few of them.
constexpr std::size_t kStringsInBand = 2048;

// What libhdf5 and Values take for a string, beside its characters.
constexpr std::size_t kStringOverhead = 128;
// Opening a table of records with strings reads all of it. It is refused if it has more strings
// than this for each byte of its file, and so is mostly unwritten.
constexpr double kMaxStringsPerByte = 64;

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Reads a dataset's properties, and chooses how its values will be read: see locators.h.
class DatasetReader {
 public:
  DatasetReader(const ObjectRef& ref, hid_t dataset, bool netcdf)
      : dataset_(dataset),
        netcdf_(netcdf),
        is_text_(is_anndata_text(dataset)),
        creation_(H5Dget_create_plist(dataset)),
        layout_(checked(H5Pget_layout(creation_))),
        type_(read_type(Handle(H5Dget_type(dataset)),
                        netcdf || is_text_ ? TypeOwner::variable : TypeOwner::dataset)),
        storage_{ref} {}

  Metadata read(std::span<const Handle> groups) && {
    require_within_file(creation_);
    // This must come before any query of the shape, which makes libhdf5 open the sources.
    if (layout_ == H5D_VIRTUAL) storage_.library = library_needs(dataset_);
    read_shape(groups);
    read_values();
    const DataType& type = stored().type;
    if ((is_text_ && type.kind == DataType::Kind::fixed_bytes) ||
        (type.kind == DataType::Kind::record && count_strings(type) > 0)) {
      read_as_fixed_text();
      return std::move(metadata_);
    }
    read_fill();
    if (layout_ == H5D_CHUNKED) {
      read_chunked();
    } else {
      read_unchunked();
    }
    metadata_.file_encoding = read_file_encoding(dataset_, groups, netcdf_);
    return std::move(metadata_);
  }

 private:
  const StoredType& stored() const { return type_.stored; }
  // Whether NetCDF shows the variable as longer than it is stored.
  bool is_extended() const { return Dims(shape_) != storage_.shape; }

  void read_shape(std::span<const Handle> groups) {
    Dimensions dimensions = read_dimensions(dataset_, groups, netcdf_);
    own_shape_ = dimensions.shape;
    shape_ = joined(own_shape_, stored().shape);
    check_shape(shape_, std::max(stored().size, stored().type.size));
    storage_.own_rank = static_cast<int>(own_shape_.size());
    storage_.shape = Dims(joined(extents_of(Handle(H5Dget_space(dataset_))).shape, stored().shape));
    metadata_.format = netcdf_ ? Format::netcdf : Format::hdf5;
    metadata_.order = c_order(storage_.shape.rank());
    metadata_.dims = std::move(dimensions.names);
    if (!metadata_.dims.empty()) metadata_.dims.resize(shape_.size());
  }

  void read_values() {
    metadata_.type = storage_.type = stored().type;
    storage_.stored_size = stored().size;
    const Form form = stored().form;
    if (form == Form::heap) {
      const Addressing addressing = addressing_of(dataset_);
      storage_.stored_size = addressing.heap_id_size();
      storage_.value_codec = heap_strings_codec(storage_.ref.file(), addressing, stored().type);
    } else if (form != Form::plain && form != Form::swapped && form != Form::library_only) {
      storage_.value_codec = repack_codec(stored());
    }
  }

  void read_fill() {
    const DataType& type = stored().type;
    H5D_fill_value_t state = H5D_FILL_VALUE_UNDEFINED;
    H5D_fill_time_t time = H5D_FILL_TIME_IFSET;
    checked(H5Pfill_value_defined(creation_, &state));
    checked(H5Pget_fill_time(creation_, &time));
    const bool used = time != H5D_FILL_TIME_NEVER;
    metadata_.fill = Fill({}, type);
    if (state == H5D_FILL_VALUE_USER_DEFINED && (used || netcdf_)) {
      const Values values(type, stored().count(), [&](void* to) {
        return H5Pget_fill_value(creation_, type_.in_memory, to);
      });
      const auto fill_at = [&](std::size_t i) {
        return Fill(type.variable() ? as_bytes(values.strings()[i])
                                    : values.bytes().subspan(i * type.size, type.size),
                    type);
      };
      if (type.variable()) check_string(values.strings()[0], type);
      metadata_.fill = fill_at(0);
      for (std::size_t i = 1; i < stored().count(); ++i)
        mixed_fill_ |= fill_at(i) != metadata_.fill;
    } else if (is_extended()) {
      // NetCDF pads the variable with its default fill value, while HDF5 reads absent chunks as
      // zeros.
      mixed_fill_ = used && netcdf_default_fill(type) != metadata_.fill;
      metadata_.fill = netcdf_default_fill(type);
    }
  }

  void set_grid(const Shape& own_chunk) {
    const Shape chunk = joined(own_chunk, stored().shape);
    const auto grid_of = [&](std::size_t value_size) {
      return Grid(shape_, chunk, chunk, metadata_.order, metadata_.order, value_size);
    };
    grid_of(storage_.stored_size);  // The limits hold for the stored chunk too.
    storage_.grid = grid_of(storage_.type.size);
  }

  Shape own_chunk() const {
    std::array<hsize_t, H5S_MAX_RANK> chunk = {};
    const int rank = checked(H5Pget_chunk(creation_, H5S_MAX_RANK, chunk.data()));
    if (rank == 0 || rank != storage_.own_rank) {
      fail(ErrorKind::damaged, "has {}, but its chunks have {}", counted_axes(storage_.own_rank),
           rank);
    }
    return {chunk.begin(), chunk.begin() + rank};
  }

  Shape own_band() const {
    const std::size_t size = std::max(storage_.stored_size, storage_.type.size);
    std::size_t band = stored().type.variable() ? kStringsInBand * size : kBandSize;
    // libhdf5 decodes a virtual dataset's source chunk again for each band that touches it.
    if (!stored().type.variable()) band = std::max(band, storage_.library.chunk_size);
    return band_shape(own_shape_, c_order(storage_.own_rank), size * stored().count(), band);
  }

  // Returns the type of a record with strings, in which each field is as long as its longest
  // string.
  DataType measure_strings() {
    const DataType& type = stored().type;
    const double strings =
        static_cast<double>(storage_.shape.product()) * static_cast<double>(count_strings(type));
    if (strings > kMaxStringsPerByte * static_cast<double>(storage_.ref.file().size())) {
      fail(ErrorKind::unsupported,
           "has too many unwritten records with strings to find the longest string");
    }
    register_plugins(storage_.library);
    DataType fixed = with_fixed_strings(type);
    for (std::int64_t number = 0; number < storage_.grid.objects_along.product(); ++number) {
      const Box box = storage_.box_of(number);
      const Values values(type, box.empty() ? 0 : box.volume(),
                          [&](void* to) { return read_box(dataset_, box, type_.in_memory, to); });
      widen_to_fit(fixed, type, values.bytes());
    }
    return fixed;
  }

  // See fixed_text.h.
  void read_as_fixed_text() {
    const DataType& type = stored().type;
    storage_.library = library_needs(dataset_);
    metadata_.has_native_chunks = layout_ == H5D_CHUNKED;
    const auto lay_out = [&] { set_grid(layout_ == H5D_CHUNKED ? own_chunk() : own_band()); };
    lay_out();
    metadata_.type = storage_.type =
        type.fields.empty() ? DataType::parse(fmt::format("U{}", type.size)) : measure_strings();
    check_shape(shape_, storage_.type.size);
    lay_out();
    metadata_.fill = Fill({}, metadata_.type);
    const std::size_t per_value = 2 * storage_.type.size + count_strings(type) * kStringOverhead;
    const std::size_t memory = library_read_memory(storage_.library.chunk_size) +
                               storage_.grid.chunks.product() * per_value;
    lay_out_library_boxes(std::move(storage_), memory, metadata_);
  }

  void read_chunked() {
    set_grid(own_chunk());
    unsigned options = 0;
    checked(H5Pget_chunk_opts(creation_, &options));
    storage_.edges_unfiltered = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0;
    const DataType opaque = {DataType::Kind::opaque, storage_.stored_size};
    storage_.filters = read_filters(creation_, {storage_.value_codec ? opaque : stored().type});

    const bool by_library =
        mixed_fill_ || stored().form == Form::library_only ||
        std::ranges::any_of(storage_.filters, [](const Filter& f) { return !f.codec; });
    if (by_library) storage_.library = library_needs(dataset_);
    metadata_.swapped = !by_library && stored().form == Form::swapped;
    if (!mixed_fill_) return lay_out_chunks(std::move(storage_), by_library, metadata_);
    const std::size_t memory = library_read_memory(storage_.stored_chunk_size());
    lay_out_library_boxes(std::move(storage_), memory, metadata_);
  }

  // Empty if nothing was ever written.
  std::optional<std::uint64_t> contiguous_offset() const {
    const std::uint64_t size = storage_.shape.product() * storage_.stored_size;
    const std::uint64_t allocated = H5Dget_storage_size(dataset_);
    if (size == 0 || allocated == 0) return std::nullopt;
    const std::uint64_t offset = H5Dget_offset(dataset_);
    const std::uint64_t end = storage_.ref.file().size();
    if (allocated < size || offset > end || size > end - offset) {
      fail(ErrorKind::damaged, "needs {} at byte {}, which the file has not set aside for it",
           counted(size, "byte"), offset);
    }
    return offset;
  }

  void read_unchunked() {
    metadata_.has_native_chunks = false;
    const bool contiguous = layout_ == H5D_CONTIGUOUS;
    const auto offset = contiguous ? contiguous_offset() : std::nullopt;
    if (layout_ == H5D_COMPACT &&
        H5Dget_storage_size(dataset_) < storage_.shape.product() * storage_.stored_size) {
      fail(ErrorKind::damaged, "has fewer bytes than its shape needs");
    }
    const bool by_library =
        !contiguous || is_extended() || mixed_fill_ || stored().form == Form::library_only;
    metadata_.swapped = !by_library && stored().form == Form::swapped;
    if (!by_library && offset && !storage_.value_codec) {
      return lay_out_contiguous(storage_.ref.file(), shape_, {*offset}, metadata_);
    }
    set_grid(own_band());
    if (!by_library) return lay_out_bands(std::move(storage_), offset, metadata_);
    const std::size_t memory = library_read_memory(storage_.library.chunk_size);
    lay_out_library_boxes(std::move(storage_), memory, metadata_);
  }

  hid_t dataset_;
  bool netcdf_;
  bool is_text_;
  Handle creation_;
  H5D_layout_t layout_;
  Type type_;
  DatasetStorage storage_;
  Shape own_shape_;  // As the user sees it, without the axes of the elements.
  Shape shape_;      // The same with those axes.
  // Set if unwritten values do not all equal Metadata::fill, so that libhdf5 must supply them.
  bool mixed_fill_ = false;
  Metadata metadata_;
};

}  // namespace

Metadata read_dataset(const ObjectRef& ref, hid_t dataset, std::span<const Handle> groups,
                      bool netcdf) {
  return DatasetReader(ref, dataset, netcdf).read(groups);
}

}  // namespace headrace::hdf5
