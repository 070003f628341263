#include "headrace/detail/partial_reads.h"

#include "node/array_state.h"

namespace headrace {

bool supports_partial_chunk_reads(const Array& array) {
  return array.state().metadata.codecs.traits().can_cut;
}

}  // namespace headrace
