#include <nlohmann/json.hpp>

#include "base/json.h"
#include "format/zarr/zarr3_codecs.h"
#include "headrace/detail/array_properties.h"
#include "node/array_state.h"

namespace headrace {

std::string stored_encoding(const Array& array) {
  const Metadata& metadata = array.state().metadata;
  if (metadata.format != Format::zarr2 && metadata.format != Format::zarr3) {
    return metadata.file_encoding;
  }
  Json codecs = Json::array();
  for (const CodecPointer& codec : unnested(metadata.codecs.codecs())) {
    const Codec::Role role = codec->role();
    if (role == Codec::Role::serialiser || role == Codec::Role::internal) continue;
    codecs.push_back({{"name", codec->name()},
                      {"is_filter", role == Codec::Role::filter},
                      {"zarr2", parse_json(codec->configuration(Dialect::zarr2))},
                      {"zarr3", parse_json(codec->configuration(Dialect::zarr3))}});
  }
  return dump_json({{"codecs", codecs}});
}

}  // namespace headrace
