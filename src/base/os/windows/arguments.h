// A Windows program gets its arguments as one line, quoted by the rules of Microsoft's C library.
#pragma once

#include <string>
#include <vector>

namespace headrace::os {

// The reverse of split_words().
std::string join_words(const std::vector<std::string>& words);

}  // namespace headrace::os
