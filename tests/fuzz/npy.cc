// A .npy file.
#include "harness.h"

void headrace::fuzz::run(std::string_view input) {
  put("a.npy", input);
  use_arrays({"a.npy"});
}
