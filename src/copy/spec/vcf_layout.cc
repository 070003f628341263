#include "copy/spec/vcf_layout.h"

#include <algorithm>
#include <tuple>

#include "base/bytes.h"
#include "copy/spec/layout_fitter.h"
#include "dataset/vcf_region_index.h"
#include "format/new_array.h"

namespace headrace::copying {
namespace {

// An array of a VCF-Zarr group, and the chunks and shards that it is to get.
struct VcfField {
  std::string path;
  const ArrayModel& array;
  Layout layout;
  Blocks blocks;
};

// If any field's chunk length along this dimension changes, gives all of them the length of the
// leading one, and returns it. That is the largest call_* array, preferably of the rank for which
// the user gave the chunks.
std::optional<std::int64_t> share_chunk_length(std::vector<VcfField>& fields,
                                               const std::optional<std::string>& dimension,
                                               const Layout& asked) {
  std::vector<std::pair<VcfField*, int>> axes;
  bool changes = false;
  for (VcfField& field : fields) {
    const DimensionNames& dims = field.array.dims;
    const auto axis = static_cast<int>(std::ranges::find(dims, dimension) - dims.begin());
    if (axis == std::ssize(dims)) continue;
    axes.emplace_back(&field, axis);
    changes |= field.blocks.chunks[axis] != field.array.stored()->grid.chunks[axis];
  }
  if (!changes) return std::nullopt;

  const auto is_given_for = [](const Blocking& blocking, const Shape& shape) {
    return blocking.axes.empty() && blocking.shape.size() == shape.size();
  };
  const auto [leader, leader_axis] = std::ranges::max(axes, {}, [&](const auto& entry) {
    const Shape& shape = entry.first->array.shape;
    return std::tuple(is_given_for(asked.chunks, shape), is_given_for(asked.shards, shape),
                      base_name(entry.first->path).starts_with("call_"), Dims(shape).product());
  });
  const std::int64_t length = leader->blocks.chunks[leader_axis];
  for (const auto& [field, axis] : axes) {
    Blocks& blocks = field->blocks;
    if (std::exchange(blocks.chunks[axis], length) == length) continue;
    field->layout.chunks = blocks.chunks;
    if (!blocks.shards || field->layout.shards.rule != Blocking::Rule::given) continue;
    (*blocks.shards)[axis] = round_up((*blocks.shards)[axis], length);
    field->layout.shards = *blocks.shards;
  }
  return length;
}

// Adds the layouts of one group's arrays to `layouts`, and returns the memory of its new index.
std::uint64_t fit_vcf_group(const std::string& group, DatasetModel& dataset, const Layout& asked,
                            std::map<std::string, Layout>& layouts, Call& call) {
  VcfArrays arrays;
  std::vector<VcfField> fields;
  const LayoutFitter fitter(dataset, asked);
  for (const auto& [path, array] : dataset.arrays) {
    if (parent_path(path) != group || array.stored() == nullptr) continue;
    arrays.emplace(base_name(path), std::get<Array>(array.source));
    const Layout layout = fitter.fit(path, array);
    fields.push_back({path, array, layout,
                      choose_blocks(array.shape, array.dims, array.type().size, layout,
                                    kept_blocks(*array.stored(), array.kept_axes()))});
  }
  share_chunk_length(fields, "samples", asked);
  const std::optional<std::int64_t> length = share_chunk_length(fields, "variants", asked);
  for (const VcfField& field : fields) {
    layouts[field.path] = field.layout;
    if (field.blocks.shards.value_or(field.blocks.chunks) == field.blocks.chunks) continue;
    dataset.warnings.add(group,
                         "vcztools takes a shard for a chunk, and so misreads a copy with shards. "
                         "For that reader, use --shards none.");
  }

  // An index that is stale in the source is replaced too, if the user has named any chunks.
  const std::int64_t old_length = variants_chunk_length(arrays);
  const bool changes = length.value_or(old_length) != old_length;
  if (!arrays.contains(kRegionIndexName) || old_length == 0) return 0;
  if (!changes && asked.chunks.rule == Blocking::Rule::keep) return 0;
  const std::string path = member_path(group, kRegionIndexName);
  if (!can_index_regions(arrays)) {
    if (!changes) return 0;
    dataset.arrays.erase(path);
    dataset.warnings.add(path,
                         "is left out: it does not suit the new chunks, and a new one needs "
                         "variant_contig, variant_position and variant_length");
    return 0;
  }
  const auto index = updated_region_index(arrays, length.value_or(old_length), call);
  if (!index) return 0;
  ArrayModel& model = dataset.arrays.at(path);
  model.source = *index;
  model.shape = index->shape();
  model.dims = model.stored()->dims;
  if (model.fill) model.fill = model.stored()->fill;
  layouts[path] = {.format = asked.format, .codec = asked.codec, .checksum = asked.checksum};
  return Dims(model.shape).product() * sizeof(std::int64_t);
}

}  // namespace

CopySpecHooks fit_vcf_zarr(DatasetModel& dataset, const Layout& layout, CopySpecHooks hooks,
                           CopySpec& spec, Call& call) {
  std::map<std::string, Layout> layouts;
  for (const auto& [path, group] : dataset.groups) {
    if (!is_vcf_zarr(group.attributes)) continue;
    spec.memory += fit_vcf_group(path, dataset, layout, layouts, call);
  }
  if (layouts.empty()) return hooks;
  hooks.layout = [layouts = std::move(layouts), others = std::move(hooks.layout)](
                     const std::string& path, const Metadata& source, const Layout& fitted) {
    if (const auto found = layouts.find(path); found != layouts.end()) return found->second;
    return others ? others(path, source, fitted) : fitted;
  };
  return hooks;
}

}  // namespace headrace::copying
