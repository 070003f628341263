// A zip archive with an array at its root, or a .npy member.
#include "harness.h"

void headrace::fuzz::run(std::string_view input) {
  put("a.zip", input);
  use_arrays({"a.zip", "a.zip/v"});
}
