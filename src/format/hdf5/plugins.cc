#include "format/hdf5/plugins.h"

#include <algorithm>
#include <new>
#include <optional>

#include "format/hdf5/filters.h"
#include "runtime/budget.h"
#include "runtime/timing.h"

namespace headrace::hdf5 {
namespace {

// What the filters work with. Their memory is planned as libhdf5's, so it has no budget.
struct PluginState {
  PluginState() { call.timing().exclude_from_process_stats(); }

  std::set<H5Z_filter_t> registered;
  std::size_t capacity = 0;  // The most that a filter may decode a chunk to.
  CallbackGuard guard;
  Call call;
  Budget budget;
  MemoryReservation reservation{budget, UINT64_MAX, 0, call};
  Workspace workspace{reservation, call};
};

// The mutex in object_ref.cc guards it.
constinit std::optional<PluginState> plugin_state;

// An H5Z_func_t. It replaces `*chunk`, and returns the decoded size or else zero.
template <H5Z_filter_t kNumber>
std::size_t decode_chunk(unsigned /*flags*/, std::size_t setting_count, const unsigned* settings,
                         std::size_t size, std::size_t* allocated, void** chunk) {
  if (!plugin_state) return 0;
  PluginState& state = *plugin_state;
  std::size_t decoded_size = 0;
  state.guard.run([&] {
    const CodecPointer codec = filter_codec(kNumber, {settings, setting_count}, {});
    const Bytes decoded = codec->decode({static_cast<const std::byte*>(*chunk), size},
                                        state.capacity, Workspace::Use::piece, state.workspace);
    // Some versions of libhdf5 read a whole chunk from the buffer, however little was decoded.
    void* const result = H5allocate_memory(state.capacity, /*clear=*/false);
    if (result == nullptr) throw std::bad_alloc();
    std::ranges::copy(decoded, static_cast<std::byte*>(result));
    H5free_memory(std::exchange(*chunk, result));
    *allocated = state.capacity;
    decoded_size = decoded.size();
  });
  return decoded_size;
}

// libhdf5 does not tell a filter function its number, so each number needs a function of its own.
template <H5Z_filter_t... kNumbers>
H5Z_func_t decoder_among(H5Z_filter_t number) {
  H5Z_func_t found = nullptr;
  ((found = number == kNumbers ? decode_chunk<kNumbers> : found), ...);
  return found;
}

// Loads no plug-in from HDF5_PLUGIN_PATH. The one for bzip2 never returns from a truncated chunk.
bool is_registered(H5Z_filter_t number) {
  unsigned loading = 0;
  checked(H5PLget_loading_state(&loading));
  checked(H5PLset_loading_state(0));
  const bool found = H5Zfilter_avail(number) > 0;
  checked(H5PLset_loading_state(loading));
  return found;
}

}  // namespace

void register_plugins(const LibraryNeeds& needs) {
  for (const H5Z_filter_t number : needs.plugins) {
    if (!plugin_state) plugin_state.emplace();
    // A string takes twice as much in a chunk as in the type that libhdf5 reports, and a filter
    // such as a checksum may have added a little.
    plugin_state->capacity = std::max(plugin_state->capacity, 2 * needs.chunk_size + 4 * kKiB);
    if (plugin_state->registered.contains(number) || is_registered(number)) continue;
    const H5Z_class2_t filter = {
        .version = H5Z_CLASS_T_VERS,
        .id = number,
        .encoder_present = 0,
        .decoder_present = 1,
        .name = "headrace",
        .can_apply = nullptr,
        .set_local = nullptr,
        .filter = decoder_among<kBzip2, kLzf, kBlosc, kLz4, kBitshuffle, kZstd>(number)};
    if (filter.filter == nullptr) fail_missing_filter({number, "built in"});
    checked(H5Zregister(&filter));
    plugin_state->registered.insert(number);
  }
}

bool has_registered_plugins() { return plugin_state.has_value(); }

std::exception_ptr unregister_plugins() {
  for (const H5Z_filter_t number : plugin_state->registered) H5Zunregister(number);
  std::exception_ptr error = plugin_state->guard.error();
  plugin_state.reset();
  return error;
}

}  // namespace headrace::hdf5
