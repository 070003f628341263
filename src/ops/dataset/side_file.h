#pragma once

#include "engine/committer.h"
#include "ops/dataset/lot_copy.h"

namespace headrace {

// The buffer through which one is copied.
std::size_t side_file_buffer(const Site& site, const SideFile& file);

void copy_side_file(const Site& site, const SideFile& file, const LotCopy::Ledger& ledger);

}  // namespace headrace
