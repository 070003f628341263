#include "loader/open_fields.h"

#include "base/os/os.h"
#include "loader/compatibility.h"
#include "node/array_state.h"
#include "runtime/memory_costs.h"
#include "runtime/parallel_for.h"
#include "store/open_store.h"

namespace headrace::loading {
namespace {

// Network file systems answer slowly too.
constexpr std::size_t kLocalOpenings = 16;
constexpr std::size_t kRemoteOpenings = 128;

std::size_t openings_at_once(const Loader::Input& store) {
  const auto* location = std::get_if<Location>(&store);
  if (location == nullptr) return 1;
  return std::min(open_store(*location)->remote() ? kRemoteOpenings : kLocalOpenings,
                  os::open_file_limit() / 8);
}

Node open_field(const Location& store, const std::string& path, bool only_field, Call& call) {
  if (path.empty()) return require_array(store, call);
  try {
    return require_array(location_below(store, path), call);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found || !only_field) throw;
    // An array has no members, so the name can only be meant for the array itself.
    try {
      return require_array(store, call);
    } catch (const Error& second) {
      throw Error(second.kind() == ErrorKind::interrupted ? second : error);
    }
  }
}

}  // namespace

std::uint64_t memory_of(const std::vector<FieldArray>& arrays) {
  // Beyond the struct: a store with its codecs and numbering, a client, and a locator.
  constexpr std::size_t kEach = 1 * kKiB;
  constexpr std::size_t kRemote = 2 * kKiB;
  constexpr std::size_t kLocator = 6 * kKiB;
  std::uint64_t memory = 0;
  for (const auto& [store, metadata] : arrays) {
    memory += metadata.attributes.size() + metadata.dims.size() * 2 * sizeof(std::string);
    memory += sizeof(FieldArray) + kEach + metadata.type.size + (store->remote() ? kRemote : 0) +
              (metadata.locator ? kLocator : 0);
  }
  return memory;
}

std::vector<std::vector<FieldArray>> open_fields(const std::vector<Loader::Input>& stores,
                                                 const std::vector<LoaderField>& fields,
                                                 Call& call) {
  if (stores.empty()) fail(ErrorKind::invalid_argument, "a loader needs at least one store");
  std::vector<std::vector<FieldArray>> opened(fields.size());
  for (auto& arrays : opened) arrays.resize(stores.size());
  const auto open = [&](std::size_t task) {
    const Loader::Input& store = stores[task / fields.size()];
    const std::size_t field = task % fields.size();
    FieldArray& array = opened[field][task / fields.size()];
    if (const auto* given = std::get_if<std::vector<Array>>(&store)) {
      if (given->size() != fields.size()) {
        fail(ErrorKind::invalid_argument,
             "there are {} fields, so a store needs as many arrays, not {}", fields.size(),
             given->size());
      }
      const Array::State& state = (*given)[field].state();
      array = {state.store, state.metadata};
    } else {
      Node node =
          open_field(std::get<Location>(store), fields[field].path, fields.size() == 1, call);
      array = {std::move(node.store), std::move(*node.metadata)};
    }
    // Attributes can be large, and reading needs none.
    encoding_of(array.metadata.attributes).swap(array.metadata.attributes);
    std::string("{}").swap(array.metadata.attribute_types);
  };
  const std::size_t count = stores.size() * fields.size();
  const ExtraThreads threads(std::min(count, openings_at_once(stores.front())), kRequestMemory,
                             call.memory_limit() / 2, call);
  parallel_for(count, threads.width(), call, open);
  return opened;
}

}  // namespace headrace::loading
