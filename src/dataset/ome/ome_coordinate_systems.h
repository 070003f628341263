// Converts an entry of "multiscales" between the form of OME-Zarr 0.6 and that of 0.4 and 0.5.
//
// An entry of 0.6 has named coordinate systems. Its levels map into one of them, the intrinsic one,
// and its own transformations lead from there to the others. An earlier entry has only the axes of
// one system. In that form, all else is set aside under kSetAsideKey, so the conversion loses
// nothing.
#pragma once

#include "base/json.h"

namespace headrace {

inline constexpr const char* kSetAsideKey = "ome_0.6";

// Gives a 0.6 entry the earlier form. Does nothing to another entry. A level's transformation stays
// as it is unless it amounts to a scale and a translation.
void set_aside_coordinate_systems(Json& multiscale);

// Gives an entry in the earlier form that of 0.6, with whatever was set aside. The transformation
// that its levels have in common becomes part of each level's, because readers take the voxel size
// from there. Throws ErrorKind::unsupported if 0.6 cannot state the levels' transformations.
void restore_coordinate_systems(Json& multiscale);

// Whether the full resolution has another scale or translation than when it was set aside.
bool moved_since_set_aside(const Json& multiscale);

// Rewrites a list of transformations that a draft of 0.6 wrote in the words of the release.
void upgrade_draft_transformations(Json& transformations);

}  // namespace headrace
