#include "format/zarr/separator.h"

#include "base/fail.h"
#include "base/strings.h"

namespace headrace {

// Zarr v2 arrays from before "dimension_separator" may have their chunks in nested folders, and
// assuming the default would read them all as fill. This infers the separator from the stored keys,
// where it can. It throws for a local array whose chunks all contradict the separator that it
// states.
void find_separator(Store& store, Metadata& metadata, Call& call) {
  // Bounds the listing of a large array.
  constexpr int kEntriesToSee = 500;
  ChunkKeys& keys = metadata.keys;
  const bool stated = !keys.separator_unknown;
  // A stated separator is checked only on a local disk, where that costs no request.
  if (stated && (metadata.grid.rank() < 2 || !store.folder())) return;
  const ChunkKeys dotted = {.leading_c = false, .separator = '.'};
  bool flat = false;
  bool nested = false;
  const bool& as_stated = keys.separator == '.' ? flat : nested;
  int seen = 0;
  const auto note = [&](const Entry& entry) {
    nested |= entry.is_folder && parse_integer(entry.key).has_value();
    flat |= !entry.is_folder && dotted.position(entry.key, metadata.grid.objects_along).has_value();
    return ++seen < kEntriesToSee && !(stated && as_stated);
  };
  if (stated) {
    const bool listed = store.list({.recursive = false}, note, call);
    if (!listed || as_stated || flat == nested || seen == kEntriesToSee) return;
    fail(ErrorKind::damaged,
         R"({}: its .zarray has the dimension_separator "{}", but its chunks are named like {}, )"
         "so none would be found. Correct the .zarray.",
         store.name(), keys.separator, flat ? "0.0" : "0/0");
  }
  const bool listed = store.list({.recursive = false}, note, call);
  if (!listed || !(flat || nested || store.traits().lists_consistently)) {
    const auto has_first = [&](char separator) {
      const ChunkKeys guess = {.leading_c = false, .separator = separator};
      try {
        return store.open(guess.key(Dims(metadata.grid.rank(), 0)), {}, call) != nullptr;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::permission) throw;
        return false;
      }
    };
    flat = has_first('.');
    nested = !flat && has_first('/');
    if (!flat && !nested) return;
  }
  if (flat && nested) {
    fail(ErrorKind::damaged,
         R"({}: has chunks named both like 0.0 and like 0/0. Add "dimension_separator" to its )"
         ".zarray to say which count.",
         store.name());
  }
  keys.separator = nested ? '/' : '.';
  keys.separator_unknown = false;
}

}  // namespace headrace
