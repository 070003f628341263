#include "format/hdf5/filters.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/input_limits.h"
#include "base/utf8.h"
#include "codec/hdf5/filter_codecs.h"
#include "codec/registry.h"

namespace headrace::hdf5 {
namespace {

constexpr std::array kBloscCompressors = {"blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"};

}  // namespace

CodecPointer filter_codec(H5Z_filter_t number, std::span<const unsigned> settings,
                          const ItemType& values) {
  // Returns the filter's i-th "client data" value. It is clamped and not checked, since levels and
  // the like matter only to a copy that keeps the codec.
  const auto setting = [&](std::size_t i, int fallback, int min, int max) {
    return std::clamp(i < settings.size() ? static_cast<int>(settings[i]) : fallback, min, max);
  };
  const auto with = [&](const char* name, const char* key, int value) {
    return make_codec(name, {{key, value}}, values);
  };
  const int size = static_cast<int>(values.type.size);
  switch (number) {
    case H5Z_FILTER_DEFLATE:
      return with("zlib", "level", setting(0, 6, 0, 9));
    case H5Z_FILTER_SHUFFLE:
      return with("shuffle", "elementsize", setting(0, size, 1, kMaxValueSize));
    case H5Z_FILTER_FLETCHER32:
      return make_codec("fletcher32", Json::object(), values);
    case kBzip2:
      return with("bz2", "level", setting(0, 9, 1, 9));
    case kZstd:
      return with("zstd", "level", setting(0, 3, -100, 22));
    case kBlosc: {
      const std::string_view compressor = kBloscCompressors[setting(6, 0, 0, 5)];
      return make_codec("blosc",
                        {{"cname", compressor == "snappy" ? "lz4" : compressor},
                         {"clevel", setting(4, 5, 0, 9)},
                         {"shuffle", setting(5, 1, 0, 2)}},
                        values);
    }
    case kLzf:
      return lzf_filter();
    case kLz4:
      return lz4_filter();
    case kBitshuffle: {
      const int compressor = setting(4, 0, 0, 4);
      if (compressor == 1 || compressor == 4) return nullptr;
      return bitshuffle_filter(setting(2, size, 1, kMaxValueSize), setting(3, 0, 0, INT32_MAX),
                               static_cast<BitshuffleCompressor>(compressor));
    }
    default:
      return nullptr;
  }
}

std::vector<Filter> read_filters(hid_t creation, const ItemType& values) {
  std::vector<Filter> filters;
  const int count = checked(H5Pget_nfilters(creation));
  if (count > H5Z_MAX_NFILTERS) fail(ErrorKind::damaged, "has {} filters", count);
  for (int i = 0; i < count; ++i) {
    std::vector<unsigned> settings(8);
    std::size_t given = settings.size();
    std::array<char, 64> name = {};
    const H5Z_filter_t number = checked(H5Pget_filter2(
        creation, i, nullptr, &given, settings.data(), name.size() - 1, name.data(), nullptr));
    // Plug-ins append their origin to the name, which is cut off here.
    const std::string_view stated = name.data();
    settings.resize(std::min(given, settings.size()));
    filters.push_back({number, utf8_or_latin1(stated.substr(0, stated.find_first_of(";:"))),
                       filter_codec(number, settings, values), settings});
  }
  return filters;
}

void fail_missing_filter(const Filter& filter) {
  fail(ErrorKind::unsupported,
       "needs the HDF5 filter {} ('{}'), which is missing. Set HDF5_PLUGIN_PATH to a folder with "
       "its plug-in.",
       filter.number, filter.name);
}

std::vector<CodecPointer> applied(const std::vector<Filter>& filters, std::uint32_t mask) {
  std::vector<CodecPointer> codecs;
  for (std::size_t i = 0; i < filters.size(); ++i) {
    if ((mask >> i & 1) == 0) codecs.push_back(filters[i].codec);
  }
  return codecs;
}

}  // namespace headrace::hdf5
