// The chunks of VCF-Zarr. Its readers need one chunk length along `variants` and one along
// `samples` in all arrays, and a region_index that was made for the first.
#pragma once

#include "copy/spec/copy_spec.h"
#include "dataset/dataset_model.h"

namespace headrace::copying {

// For each VCF-Zarr group whose chunks `layout` changes, replaces the index in `dataset`, and adds
// its memory to `spec`. Returns `hooks`, with a layout that gives the arrays their common chunk
// lengths. Call it once the model is complete.
CopySpecHooks fit_vcf_zarr(DatasetModel& dataset, const Layout& layout, CopySpecHooks hooks,
                           CopySpec& spec, Call& call);

}  // namespace headrace::copying
