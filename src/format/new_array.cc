#include "format/new_array.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"

#include "format/blocking.h"
#include "format/fill_value.h"
#include "format/n5/n5.h"
#include "format/new_codecs.h"
#include "format/node.h"
#include "format/npy/npy.h"
#include "format/open_node.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "format/zarr/zarr_json.h"
#include "headrace/detail/url.h"

namespace headrace {
namespace {

// The parts of a source's layout that a copy may inherit.
struct Kept {
  std::optional<Blocks> blocks;
  std::optional<Pipeline> pipeline;
};

bool has_fill_value(Format format) { return format == Format::zarr2 || format == Format::zarr3; }

void describe(const ArraySpec& spec, Metadata& metadata, const Call& call) {
  check_fill_size(spec);
  metadata.fill = Fill(spec.fill_value, spec.type);
  if (!has_fill_value(metadata.format) && metadata.fill != Fill({}, spec.type)) {
    fail(ErrorKind::invalid_argument, "{} has no fill value, so it can only be zero",
         format_name(metadata.format));
  }
  // Chunks are compared with the value that readers will see.
  metadata.fill = parse_fill(fill_to_json(metadata.fill, spec.type, metadata.format), spec.type);

  metadata.dims = spec.dims;
  if (!spec.dims.empty() && spec.dims.size() != spec.shape.size()) {
    fail(ErrorKind::invalid_argument, "an array with {} cannot have {}",
         counted_axes(spec.shape.size()), counted(spec.dims.size(), "dimension name"));
  }
  const auto unnamed = std::ranges::count_if(spec.dims, [](const auto& name) { return !name; });
  if (metadata.format == Format::zarr2 && unnamed > 0) {
    if (unnamed < std::ssize(spec.dims)) {
      call.warn("Zarr v2 cannot name only some dimensions, so the names are left out");
    }
    metadata.dims.clear();
  }

  try {
    const Json attributes = parse_json(spec.attributes);
    warn_of_non_finite(attributes, call);
    Json strict = parse_json(dump_json(attributes));
    if (metadata.format == Format::n5) fit_n5_attributes(strict, metadata, call);
    metadata.attributes = attributes_text(&strict);
  } catch (const Error& error) {
    fail(ErrorKind::invalid_argument, "attributes: {}", error.what());
  }
}

Metadata build_npy(const ArraySpec& spec, const Call& call) {
  const auto plain = [](const Blocking& blocking) {
    return blocking.rule == Blocking::Rule::keep || blocking.rule == Blocking::Rule::none;
  };
  const Layout& layout = spec.layout;
  if (!plain(layout.chunks) || !plain(layout.shards) ||
      (layout.codec != "keep" && layout.codec != "none")) {
    fail(ErrorKind::invalid_argument,
         "a .npy file has no chunks, shards or codec. Leave them out, or use Zarr.");
  }
  if (spec.type.variable()) {
    fail(ErrorKind::unsupported,
         "a .npy file could hold values of variable length only as a pickle. Use Zarr.");
  }
  if (!parse_json(spec.attributes).empty()) {
    call.warn("a .npy file has no attributes, so they are left out");
  }
  if (std::ranges::any_of(spec.dims, [](const auto& name) { return name.has_value(); })) {
    call.warn("a .npy file has no dimension names, so they are left out");
  }
  return new_npy_metadata(spec.type, spec.shape);
}

Metadata build(const ArraySpec& spec, Format format, const Kept& kept, const Call& call) {
  if (DataType::parse(spec.type.code()) != spec.type) {
    fail(ErrorKind::invalid_argument, "the data type {} has a wrong size or unit",
         spec.type.name());
  }
  const std::size_t size = spec.type.size;
  check_shape(spec.shape, size);
  if (format == Format::npy) return build_npy(spec, call);
  const int rank = static_cast<int>(spec.shape.size());
  Blocks blocks = choose_blocks(spec.shape, spec.dims, size, spec.layout, kept.blocks);
  if (format == Format::n5) check_n5(spec.type, blocks.chunks);
  if (blocks.shards && format != Format::zarr3) {
    const char* const name = format == Format::n5 ? "N5" : "Zarr v2";
    if (spec.layout.shards.rule != Blocking::Rule::keep) {
      fail(ErrorKind::invalid_argument, "{} has no shards. Use Zarr v3, or leave them out.", name);
    }
    call.warn(fmt::format("{} has no shards, so each chunk becomes an object of its own", name));
    blocks.shards.reset();
  }
  // Other readers refuse a sharded scalar.
  if (rank == 0 && blocks.shards && blocks.shards->empty()) blocks.shards.reset();
  if (rank == kMaxRank && blocks.shards) {
    fail(ErrorKind::invalid_argument, "a sharded array must have under {} axes", rank);
  }

  Pipeline pipeline = choose_codecs(spec.layout, kept.pipeline, rank, spec.type, format, call);

  Metadata metadata;
  metadata.format = format;
  metadata.type = spec.type;
  metadata.order = pipeline.order;
  metadata.swapped = spec.type.swap_size() > 1 && pipeline.swapped.value_or(false);
  metadata.grid = Grid(spec.shape, blocks.chunks, blocks.shards.value_or(blocks.chunks),
                       pipeline.order, c_order(rank), size);
  metadata.codecs = Chain(std::move(pipeline.codecs), metadata.grid.chunks.product() * size);
  if (blocks.shards) metadata.sharding.emplace();
  if (format == Format::zarr2) metadata.keys = {.leading_c = false, .separator = '.'};
  if (format == Format::n5)
    metadata.keys = {.leading_c = false, .separator = '/', .reversed = true};
  if (format == Format::zarr2) check_zarr2(metadata);
  if (format == Format::zarr3) check_zarr3(metadata);
  describe(spec, metadata, call);
  return metadata;
}

}  // namespace

Format choose_format(std::string_view given, std::string_view location) {
  if (given == "zarr3") return Format::zarr3;
  if (given == "zarr2") return Format::zarr2;
  if (given == "n5") return Format::n5;
  if (given == "npy") return Format::npy;
  if (!given.empty()) {
    fail(ErrorKind::invalid_argument,
         "the format '{:.80}' cannot be written. Use zarr3, zarr2, n5 or npy.", given);
  }
  const std::string name = lowercase(location);
  if (name.ends_with(".npy")) return Format::npy;
  // A Zarr folder with such a name would mislead programs that go by the extension.
  if (has_file_ending(name)) {
    fail(ErrorKind::unsupported, "{}: {} cannot be written. Use a name that ends in .zarr.",
         location, name.substr(name.rfind('.')));
  }
  if (is_under_n5_name(location) && !name.ends_with(".zarr")) return Format::n5;
  return Format::zarr3;
}

bool is_npy_destination(const std::string& url, const std::string& format) {
  return choose_format(format, redact_url(url)) == Format::npy;
}

void check_fill_size(const ArraySpec& spec) {
  if (!spec.type.variable() && !spec.fill_value.empty() &&
      spec.fill_value.size() != spec.type.size) {
    fail(ErrorKind::invalid_argument, "the fill value has {}, but a {} has {}",
         counted(spec.fill_value.size(), "byte"), spec.type.name(), spec.type.size);
  }
}

Metadata new_metadata(const ArraySpec& spec, Format format, const Call& call) {
  return build(spec, format, {}, call);
}

std::optional<Blocks> kept_blocks(const Metadata& source, const std::vector<int>& kept_axes) {
  if (!source.real_chunks) return std::nullopt;
  Blocks blocks;
  Shape shards;
  for (const int axis : kept_axes) {
    blocks.chunks.push_back(source.grid.chunks[axis]);
    shards.push_back(source.grid.shards[axis]);
  }
  if (source.sharding) blocks.shards = shards;
  return blocks;
}

Metadata copied_metadata(const Metadata& source, const std::vector<int>& kept_axes,
                         const Shape& shape, const Layout& layout, Format format,
                         const Call& call) {
  ArraySpec spec = {
      .shape = shape, .type = source.type, .layout = layout, .attributes = source.attributes};
  if (has_fill_value(format)) {
    spec.fill_value.assign(source.fill.stated().begin(), source.fill.stated().end());
  } else if (source.fill != Fill({}, source.type)) {
    call.warn(fmt::format("{} has no fill value, so it is written out wherever it stands",
                          format_name(format)));
  }
  for (const int axis : kept_axes) {
    if (!source.dims.empty()) spec.dims.push_back(source.dims[axis]);
  }
  Pipeline pipeline = {.swapped = source.swapped, .codecs = source.codecs.codecs()};
  for (const std::int64_t axis : source.order) {
    const auto found = std::ranges::find(kept_axes, axis);
    if (found != kept_axes.end()) pipeline.order.push_back(found - kept_axes.begin());
  }
  const Kept kept = source.real_chunks ? Kept{kept_blocks(source, kept_axes), pipeline} : Kept();
  Metadata metadata = build(spec, format, kept, call);
  if (format == Format::zarr2) {
    metadata.fill_stated = source.fill_stated;
    if (source.format == Format::zarr2) metadata.keys.separator = source.keys.separator;
  }
  return metadata;
}

}  // namespace headrace
