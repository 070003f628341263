#include "copy/verify_meaning.h"

#include <nlohmann/json.hpp>

#include "dataset/dataset_model.h"
#include "dataset/vcf_region_index.h"
#include "format/document.h"
#include "format/member.h"
#include "format/zarr/consolidated_metadata.h"
#include "format/zarr/zarr3.h"
#include "node/listing/member_hints.h"

namespace headrace::copying {
namespace {

// Side files are compared in pieces of this size, which any job's memory has room for.
constexpr std::size_t kSideFilePiece = 128 * kKiB;

std::shared_ptr<const ConsolidatedMetadata> read_consolidated(const Tree& tree, Call& call) {
  if (!tree.consolidated) return nullptr;
  if (std::get<Group>(tree.nodes.front().node).state().metadata.format == Format::zarr2) {
    return ConsolidatedMetadata::read_zarr2(*tree.store, call);
  }
  const Document root = read_document(*tree.store, kZarr3Node, call);
  return root ? ConsolidatedMetadata::from_zarr3(parse_json(root.text), *tree.store, call)
              : nullptr;
}

void check_region_index(const Tree& tree, const std::string& group, FaultLog& faults, Call& call) {
  VcfArrays arrays;
  for (const auto& [path, node] : tree.nodes) {
    const auto* const array = std::get_if<Array>(&node);
    if (array != nullptr && parent_path(path) == group) arrays.emplace(base_name(path), *array);
  }
  try {
    if (!has_stale_region_index(arrays, call)) return;
  } catch (const Error& error) {
    // The check of the values reports a chunk that cannot be read.
    if (is_member_error(error)) return;
    throw;
  }
  faults.add(
      {join_path(tree.store->name(), member_path(group, kRegionIndexName)),
       fmt::format("does not fit the chunks, so a region query may miss variants. A copy with "
                   "--chunks variants={} gets a new one.",
                   variants_chunk_length(arrays))});
}

bool has_same_bytes(const Object& first, const Object& second, Call& call) {
  if (first.size() != second.size()) return false;
  std::vector<std::byte> own;
  std::vector<std::byte> other;
  for (std::uint64_t done = 0; done < first.size() && own == other; done += own.size()) {
    call.check();
    own.resize(std::min<std::uint64_t>(kSideFilePiece, first.size() - done));
    other.resize(own.size());
    first.read(done, own, call);
    second.read(done, other, call);
  }
  return own == other;
}

}  // namespace

void check_listed_members(const Tree& tree, const std::set<std::string>& unreadable,
                          FaultLog& faults, Call& call) {
  std::set<std::string> known = unreadable;
  for (const Group::Member& member : tree.nodes) known.insert(member.path);
  const auto require = [&](const std::string& path, const std::string& lister) {
    if (!known.insert(path).second) return;
    faults.add(
        {join_path(tree.store->name(), path), fmt::format("is missing, but {} lists it", lister)});
  };
  const auto consolidated = read_consolidated(tree, call);
  for (const auto& [path, node] : tree.nodes) {
    const auto* const group = std::get_if<Group>(&node);
    if (group == nullptr) continue;
    for (const MemberHint& hint : hints_of(group->state(), call)) {
      if (hint.kind == MemberHint::Kind::declared)
        require(join_path(path, hint.path), group->state().store->name());
    }
    for (const std::string& name :
         consolidated ? consolidated->names_in(path) : std::vector<std::string>()) {
      require(join_path(path, name), "the consolidated metadata");
    }
    if (is_vcf_zarr(group->attributes())) check_region_index(tree, path, faults, call);
  }
}

void compare_side_files(const Tree& first, const Tree& second, FaultLog& faults, Call& call) {
  std::set<std::string> keys;
  for (const Tree* tree : {&first, &second}) {
    for (const SideFile& file : tree->files) keys.insert(file.key);
  }
  for (const std::string& key : keys) {
    // A store that cannot be listed may have the file all the same.
    const auto own = first.store->open(key, {}, call);
    const auto other = second.store->open(key, {}, call);
    const std::string own_name = join_path(first.store->name(), key);
    const std::string other_name = join_path(second.store->name(), key);
    if (own && other) {
      if (!has_same_bytes(*own, *other, call)) faults.add({other_name, "differs from " + own_name});
    } else if (key != "ro-crate-metadata.json") {  // A conversion may add this record of itself.
      faults.add({own ? other_name : own_name,
                  "is missing, but there is " + (own ? own_name : other_name)});
    }
  }
}

void add_differences(const std::vector<Difference>& differences, const std::string& first,
                     const std::string& second, FaultLog& faults) {
  for (const Difference& each : differences) {
    faults.add({join_path(second, each.path),
                fmt::format("differs from {} in {:.200}: it is {:.80}, not {:.80}",
                            join_path(first, each.path), each.attribute, each.second, each.first)});
  }
}

}  // namespace headrace::copying
