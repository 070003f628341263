#include "codec/lzma_filters.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"

namespace headrace {
namespace {

bool compresses(lzma_vli id) { return id == LZMA_FILTER_LZMA1 || id == LZMA_FILTER_LZMA2; }

// `max_value` keeps an enumeration within its range. The library checks the rest.
template <typename T>
void read_option(const Json& filter, const char* key, T& option,
                 std::int64_t max_value = UINT32_MAX) {
  const Json* given = find_member(filter, key);
  if (given == nullptr) return;
  const std::int64_t value = as_integer(*given, key);
  if (value < 0 || value > max_value)
    fail(ErrorKind::damaged, "lzma's {} cannot be {}", key, value);
  option = static_cast<T>(value);
}

lzma_options_lzma read_lzma_options(const Json& filter) {
  lzma_options_lzma options = {.mode = LZMA_MODE_NORMAL, .mf = LZMA_MF_BT4};
  lzma_lzma_preset(&options, read_lzma_preset(filter));
  read_option(filter, "dict_size", options.dict_size);
  read_option(filter, "lc", options.lc);
  read_option(filter, "lp", options.lp);
  read_option(filter, "pb", options.pb);
  read_option(filter, "mode", options.mode, LZMA_MODE_NORMAL);
  read_option(filter, "nice_len", options.nice_len);
  read_option(filter, "mf", options.mf, LZMA_MF_BT4);
  read_option(filter, "depth", options.depth);
  return options;
}

[[noreturn]] void refuse(const Json& list) {
  fail(ErrorKind::unsupported, "lzma cannot work with the filters {:.200}", dump_json(list));
}

}  // namespace

LzmaFilters::LzmaFilters(lzma_vli id, std::uint32_t preset) : count_(1), ids_{id} {
  lzma_lzma_preset(&options_[0].lzma, preset);
}

LzmaFilters::LzmaFilters(const Json& list) {
  if (!list.is_array() || list.empty() || list.size() > LZMA_FILTERS_MAX) refuse(list);
  for (const Json& filter : list) {
    const lzma_vli id = ids_[count_] = as_integer(member(filter, "id"), "id");
    Options& options = options_[count_++];
    if (compresses(id) != (count_ == list.size())) refuse(list);
    if (compresses(id)) {
      options.lzma = read_lzma_options(filter);
    } else if (id == LZMA_FILTER_DELTA) {
      options.delta = {.type = LZMA_DELTA_TYPE_BYTE, .dist = 1};
      read_option(filter, "dist", options.delta.dist);
    } else {
      options.branch = {};
      read_option(filter, "start_offset", options.branch.start_offset);
    }
  }
  if (lzma_raw_encoder_memusage(this->list().data()) == UINT64_MAX) refuse(list);
}

LzmaFilters LzmaFilters::fitted_to(std::size_t size) const {
  LzmaFilters fitted = *this;
  fitted.options_[count_ - 1].lzma.dict_size = static_cast<std::uint32_t>(
      std::min(dictionary_size(), std::max<std::size_t>(size, LZMA_DICT_SIZE_MIN)));
  return fitted;
}

std::array<lzma_filter, LZMA_FILTERS_MAX + 1> LzmaFilters::list() const {
  std::array<lzma_filter, LZMA_FILTERS_MAX + 1> list{};
  for (std::size_t i = 0; i < count_; ++i) list[i] = {ids_[i], const_cast<Options*>(&options_[i])};
  list[count_].id = LZMA_VLI_UNKNOWN;
  return list;
}

std::uint32_t read_lzma_preset(const Json& configuration) {
  const Json* given = find_member(configuration, "preset");
  const std::int64_t preset = given == nullptr ? -1 : as_integer(*given, "preset");
  if (preset < 0) return LZMA_PRESET_DEFAULT;
  const auto effort = static_cast<std::uint32_t>(preset & LZMA_PRESET_EXTREME);
  return effort | static_cast<std::uint32_t>(std::min<std::int64_t>(preset - effort, 9));
}

}  // namespace headrace
