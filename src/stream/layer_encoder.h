#pragma once

#include "stream/layer_buffer.h"
#include "stream/object_sink.h"

namespace headrace {

// Takes the chunks [first, last) of a stage's layer, in C order, from the sheet to the outlet.
// After a flush, the sheet still has its frames.
void encode_chunks(const Course& course, const Stage& stage, std::int64_t first, std::int64_t last,
                   Sheet& sheet, Outlet& outlet, Desk& desk);

}  // namespace headrace
