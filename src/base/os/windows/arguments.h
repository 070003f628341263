// A Windows program gets its arguments as one line, quoted by the rules of Microsoft's C library.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headrace::os {

// The first word is the program, in which a backslash escapes nothing.
std::vector<std::string> split_words(std::string_view line);
std::string join_words(const std::vector<std::string>& words);

}  // namespace headrace::os
