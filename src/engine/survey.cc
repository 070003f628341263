#include "engine/survey.h"

#include "base/fingerprint.h"
#include "base/settings.h"
#include "engine/fetched.h"

namespace headrace {
namespace {

// Knowing its blocks would not change the plan for a smaller chunk.
constexpr std::size_t kWorthProbing = 128 * kKiB;

std::string common_prefix(const Region& region, const Box& objects) {
  const Metadata& metadata = *region.metadata;
  if (metadata.grid.rank() == 0) return metadata.key(0);
  const Dims last = each_axis(objects.rank(), [&](int axis) { return objects.hi[axis] - 1; });
  const Dims from = unravel(region.number(objects.lo), metadata.grid.objects_along);
  const Dims to = unravel(region.number(last), metadata.grid.objects_along);
  Dims leading;
  for (int axis = 0; axis + 1 < from.rank() && from[axis] == to[axis]; ++axis)
    leading.push_back(from[axis]);
  return metadata.keys.prefix(leading);
}

// Whether a folder of chunks should be at this key.
bool leads_to_chunks(const Metadata& metadata, std::string key) {
  for (int depth = 0; depth < metadata.grid.rank(); ++depth) {
    key += "/0";
    if (metadata.keys.position(key, metadata.grid.objects_along)) return true;
  }
  return false;
}

// Visits the stored objects that the region touches. False if that is not the whole truth.
bool list_objects(const Region& region, bool details,
                  FunctionRef<void(const Dims& position, const Entry& entry)> visit, Call& call) {
  const Metadata& metadata = *region.metadata;
  const Box objects = region.objects(region.all());
  const auto visit_within = [&](const Dims& own, const Entry& entry) {
    const Dims position = region.with_job_axes(own, 0);
    for (int axis = 0; axis < position.rank(); ++axis) {
      if (position[axis] < objects.lo[axis] || position[axis] >= objects.hi[axis]) return;
    }
    visit(position, entry);
  };
  if (metadata.locator) {
    const auto note = [&](std::int64_t number, std::uint64_t size) {
      visit_within(unravel(number, metadata.grid.objects_along), {.size = size});
    };
    metadata.locator->list(note, call);
    return true;
  }
  bool whole = true;
  const auto note = [&](const Entry& entry) {
    if (const auto own = metadata.keys.position(entry.key, metadata.grid.objects_along)) {
      visit_within(*own, entry);
    } else {
      // It may be a link to a disk that is not there, which opening the chunks will show.
      whole = !leads_to_chunks(metadata, std::string(entry.key));
    }
    return whole;
  };
  const std::string prefix = common_prefix(region, objects);
  return !metadata.keys.separator_unknown &&
         region.store->list({.prefix = prefix, .details = details}, note, call) && whole;
}

double mean_length(const Chain& codecs, const Input& input, Workspace& workspace) {
  constexpr std::size_t kSize = sizeof(std::string_view);
  double mean = 0;
  const auto measure = [&](const Piece& piece) {
    const Dims count(1, static_cast<std::int64_t>(piece.size / kSize));
    mean += mean_length({.planes = piece.planes, .strides = Dims(1, kSize)}, count) *
            static_cast<double>(piece.size) / static_cast<double>(codecs.size());
  };
  const auto all = [](std::size_t offset) { return offset; };
  codecs.scan(input,
              {.size = codecs.size(), .value_size = kSize, .end = codecs.size(), .next = all},
              measure, workspace);
  return mean;
}

}  // namespace

std::size_t survey_memory(const Region& region, std::uint64_t memory_limit) {
  const auto objects = static_cast<std::uint64_t>(region.objects(region.all()).volume());
  const std::uint64_t most = std::bit_floor(std::max<std::uint64_t>(memory_limit / 1024, 1024));
  return std::bit_ceil(std::min(objects, most)) * sizeof(std::int64_t);
}

Survey survey(const Region& region, bool details, std::uint64_t memory_limit, Call& call) {
  Survey found = {.listed = true};
  if (region.all().empty()) return found;
  found.occupancy = {region.grid.objects_along,
                     survey_memory(region, memory_limit) / sizeof(std::int64_t)};
  const auto note = [&](const Dims& position, const Entry& entry) {
    found.occupancy.add(position);
    ++found.objects;
    found.bytes += entry.size;
    // A sum, because listings come in any order.
    found.version += fingerprint(entry.version, fingerprint(entry.key));
    found.first_object = std::min(found.first_object.value_or(INT64_MAX), region.number(position));
  };
  const std::uint64_t files_version =
      region.metadata->locator ? fingerprint(region.metadata->locator->version(call)) : 0;
  if (!list_objects(region, details, note, call)) return {};
  found.version += files_version;
  found.occupancy.seal();
  if (std::cmp_equal(found.objects, region.objects(region.all()).volume())) found.occupancy = {};
  return found;
}

std::optional<std::int64_t> count_stored(const Region& region, const IdSet& ordinals,
                                         std::int64_t first_ordinal, Call& call) {
  const Box objects = region.objects(region.all());
  const Dims strides = c_strides(objects.shape());
  std::int64_t count = 0;
  const auto note = [&](const Dims& position, const Entry& /*entry*/) {
    if (ordinals.contains(first_ordinal + dot(position, strides) - dot(objects.lo, strides)))
      ++count;
  };
  return list_objects(region, false, note, call) ? std::optional(count) : std::nullopt;
}

Side probed_side(const Region& region, const Survey& found, Call& call) {
  Side side = region.side();
  const Chain& codecs = region.metadata->codecs;
  const bool has_blocks = !side.raw && side.codec.can_cut && codecs.size() >= kWorthProbing;
  if (!(has_blocks || side.variable) || side.index_size > kMiB ||
      (found.listed && !found.first_object)) {
    return side;
  }
  const std::int64_t number =
      found.first_object.value_or(region.number(region.objects(region.all()).lo));
  try {
    Budget budget;
    const std::uint64_t limit = call.options().memory.value_or(settings().memory);
    Allowance allowance(budget, side.variable ? limit / 2 : kMiB, 0, call);
    Workspace workspace(allowance, call);
    Fetched fetched;
    fetched.object = open_object(*region.store, *region.metadata, number, {}, call);
    for (std::int64_t slot = 0; slot < region.grid.slots(); ++slot) {
      const auto range = fetched.object->find(slot);
      if (!range) continue;
      const ChunkInput input(fetched, *range);
      const Chain& own = input.form(codecs).codecs;
      if (side.variable) {
        // The other chunks may have longer strings.
        side.characters = 1.5 * mean_length(own, input, workspace);
      } else if (&own == &codecs) {
        side.codec.grain = codecs.grain(input, workspace);
      }
      break;
    }
  } catch (const Error& error) {
    // The job itself will come to the fault, and name it.
    if (error.kind() == ErrorKind::interrupted) throw;
  }
  return side;
}

}  // namespace headrace
