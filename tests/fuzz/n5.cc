// N5 attributes, then the first block.
#include "harness.h"

void headrace::fuzz::run(std::string_view input) {
  put("a.n5/attributes.json", take_part(input));
  put("a.n5/0/0", input);
  use_arrays({"a.n5"});
}
