// The parts of HDF5 that we decode without its library. The first byte picks one: a filter, which
// gets the rest as a chunk, or the string heap, which gets the rest as both a chunk and its file.
#include <array>

#include "codec/chain.h"
#include "codec/hdf5/filter_codecs.h"
#include "format/hdf5/global_heap.h"
#include "harness.h"
#include "store/open_store.h"

void headrace::fuzz::run(std::string_view input) {
  using hdf5::BitshuffleCompressor;
  if (input.empty()) return;
  const std::array filters = {hdf5::lzf_filter(), hdf5::lz4_filter(),
                              hdf5::bitshuffle_filter(2, 0, BitshuffleCompressor::none),
                              hdf5::bitshuffle_filter(2, 0, BitshuffleCompressor::lz4),
                              hdf5::bitshuffle_filter(2, 0, BitshuffleCompressor::zstd)};
  const auto choice = static_cast<std::uint8_t>(input[0]);
  input.remove_prefix(1);

  Call call;
  Budget budget;
  MemoryReservation reservation(budget, 16 * kMiB, 0, call);
  Workspace workspace(reservation, call);
  attempt([&] {
    if (choice < filters.size()) {
      Chain({filters[choice]}, 480).check(as_bytes(input), workspace);
      return;
    }
    put("a.h5", input);
    const CodecPointer strings = hdf5::heap_strings_codec(
        PinnedFile::open(open_store(kRoot), "a.h5", call).value(),
        {.base = 0, .address_size = 8, .length_size = 8}, DataType::parse("string"));
    Chain({strings}, 2 * sizeof(std::string_view)).check(as_bytes(input.substr(0, 32)), workspace);
  });
}
