// Views of one array. Each changes the values and the attributes that say what they mean together.
// None does any I/O.
#pragma once

#include <string>

#include "engine/view/view_tree.h"
#include "meaning/encoding.h"

namespace headrace {

// Returns the view whose values `tree` gives. It is at the location of `source`, and `metadata`
// may be an edited copy of that array's. An empty name stands for that of `source`.
Array make_view(const Array& source, Metadata metadata, const ViewPointer& tree,
                const std::string& name = {});

// Gives `metadata` this shape and these chunks and shards, in its own order.
void set_view_grid(Metadata& metadata, const Shape& shape, const Shape& chunks,
                   const Shape& shards);
// Gives `metadata`, which was copied from `source`, the dimension names and attributes that state
// `meaning`.
void state_meaning(const Meaning& meaning, const Metadata& source, Metadata& metadata);
// Gives `metadata` the type, the fill value, the codecs and the attributes of another encoding.
void state_encoding(const ValueEncoding& from, const ValueEncoding& to, Metadata& metadata);

Array selected_view(const Array& array, const Selection& selection);
// The same values with this meaning, in place of the one that the attributes state.
Array view_with_meaning(const Array& array, const Meaning& meaning);
// Casts the stored numbers as NumPy does, except that a value which does not fit is an error. Any
// packing stays. Updates `encoding`, which is the array's.
Array cast_view(const Array& array, const DataType& type, ValueEncoding& encoding);
// The values that the array holds in the encoding `from`, as `to` stores them.
Array reencoded_view(const Array& array, const ValueEncoding& from, const ValueEncoding& to);

}  // namespace headrace
