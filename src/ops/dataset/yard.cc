#include "ops/dataset/yard.h"

#include "ops/array_state.h"
#include "ops/dataset/consignment.h"
#include "ops/dataset/side_file.h"
#include "ops/group/ancestry.h"
#include "ops/overlap.h"
#include "ops/plan_report.h"
#include "store/file_store.h"
#include "store/open_store.h"

namespace headrace {
namespace {

void check_names_fit(const Blueprint& blueprint, const std::string& folder) {
  std::vector<std::string_view> keys;
  keys.reserve(blueprint.arrays.size() + blueprint.files.size() + blueprint.documents.size());
  for (const NewArray& array : blueprint.arrays) keys.emplace_back(array.path);
  for (const SideFile& file : blueprint.files) keys.emplace_back(file.key);
  for (const NewDocument& document : blueprint.documents) keys.emplace_back(document.key);
  check_file_keys(folder, keys);
}

}  // namespace

Yard::Yard(const Blueprint& blueprint, const Location& destination, const CopyOptions& options,
           Call& call, std::shared_ptr<Store> store)
    : location_(destination),
      store_(store ? std::move(store) : open_store(destination)),
      ration_(call, "copy", folder_near({store_})),
      site_{blueprint, *store_, options, ration_} {
  if (blueprint.source_store) require_apart(*blueprint.source_store, *store_, options.overwrite);
  if (const auto folder = store_->folder()) check_names_fit(blueprint, *folder);
}

void Yard::expect(const Share& share) {
  const Blueprint& blueprint = site_.blueprint;
  // The arrays' last documents are held for a moment, and lots of later levels throughout.
  const std::uint64_t for_each_array = kKiB + (site_.options.part ? 2 * sizeof(Lot) : 0);
  std::size_t buffer = 0;
  for (const std::size_t file : share.files) {
    buffer = std::max(buffer, side_file_buffer(site_, blueprint.files[file]));
  }
  ration_.share_among(
      {.held = blueprint.memory + share.lots.size() * sizeof(Lot),
       .to_come = buffer + Consignment::memory(share) + blueprint.arrays.size() * for_each_array,
       .remote_source = blueprint.source_store && blueprint.source_store->remote(),
       .remote_target = store_->remote(),
       .writes = !site_.options.at});
}

Plan Yard::completed(Plan plan, std::int64_t finished_earlier) const {
  const Blueprint& blueprint = site_.blueprint;
  plan.source = blueprint.source;
  plan.destination = store_->name();
  plan.arrays = blueprint.arrays.size();
  for (const NewArray& array : blueprint.arrays) {
    plan.bytes += Dims(copied_shape(array)).product() * array.metadata->type.size;
  }
  if (plan.format.empty() && !blueprint.arrays.empty()) {
    show_layout(*blueprint.arrays[0].metadata, copied_shape(blueprint.arrays[0]), plan);
  }
  plan.memory = std::clamp(plan.memory, ration_.baseline(), ration_.limit());
  plan.minimum_memory = ration_.minimum();
  plan.memory_limit = ration_.limit();
  plan.objects_done = finished_earlier;
  return plan;
}

void Yard::make_surroundings() const {
  const std::vector<NewArray>& arrays = site_.blueprint.arrays;
  if (!site_.options.at && !arrays.empty() && arrays[0].metadata->format == Format::n5) {
    mark_n5_root(location_, ration_.sync(), ration_.call());
  }
}

}  // namespace headrace
