// The checks of verify() that concern metadata and side files, and not the values.
#pragma once

#include <set>

#include "copy/compare_job.h"
#include "dataset/differences.h"

namespace headrace::copying {

// Logs a fault for each member that the metadata lists and the group lacks, and for each index of
// VCF-Zarr that would mislead its readers. `unreadable` are the paths that have a fault already.
void check_listed_members(const Tree& tree, const std::set<std::string>& unreadable,
                          FaultLog& faults, Call& call);

// Logs a fault for each side file that differs, or that only one group has.
void compare_side_files(const Tree& first, const Tree& second, FaultLog& faults, Call& call);

// `first` and `second` are the names of what was compared.
void add_differences(const std::vector<Difference>& differences, const std::string& first,
                     const std::string& second, FaultLog& faults);

}  // namespace headrace::copying
