// numcodecs' numeric filters, which give the same bits as it does. Each sees its input as the type
// that its settings name, or as `input` where they name none.
#pragma once

#include "codec/codec.h"

namespace headrace {

CodecPointer astype_codec(const Json& configuration, const Items& input);
CodecPointer bitround_codec(const Json& configuration, const Items& input);
CodecPointer delta_codec(const Json& configuration, const Items& input);
CodecPointer fixed_scale_offset_codec(const Json& configuration, const Items& input);
CodecPointer packbits_codec(const Json& configuration);
CodecPointer quantize_codec(const Json& configuration, const Items& input);

}  // namespace headrace
