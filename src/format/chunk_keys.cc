#include "format/chunk_keys.h"

#include <charconv>

namespace headrace {

std::string ChunkKeys::key(const Dims& position) const {
  if (position.rank() == 0) return folder + (leading_c ? "c" : "0");
  std::string text = prefix({});
  for (int i = 0; i < position.rank(); ++i) {
    const int axis = reversed ? position.rank() - 1 - i : i;
    text += std::to_string(position[axis]);
    text += separator;
  }
  text.pop_back();
  return text;
}

std::string ChunkKeys::prefix(const Dims& leading) const {
  std::string text = leading_c ? folder + 'c' + separator : folder;
  if (reversed) return text;
  for (const std::int64_t index : leading) {
    text += std::to_string(index);
    text += separator;
  }
  return text;
}

std::optional<Dims> ChunkKeys::position(std::string_view key, const Dims& extents) const {
  Dims found(extents.rank(), 0);
  const char* at =
      key.data() + std::min<std::size_t>(key.size(), folder.size() + (leading_c ? 2 : 0));
  const char* const end = key.data() + key.size();
  for (int i = 0; i < extents.rank(); ++i) {
    const int axis = reversed ? extents.rank() - 1 - i : i;
    at = std::from_chars(at, end, found[axis]).ptr;
    if (found[axis] < 0 || found[axis] >= extents[axis]) return std::nullopt;
    if (at != end) ++at;
  }
  // Comparing with the canonical key rejects a wrong prefix, separator or leading zero.
  return this->key(found) == key ? std::optional(found) : std::nullopt;
}

}  // namespace headrace
