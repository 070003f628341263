// Brings what a person typed into the one spelling that the rest of the code expects.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headrace {

// Replaces a leading "~" or "~/" with the home folder. A shell does not do so within quotes or
// after "--flag=", and Windows' never does.
std::string expand_home(std::string path);

// Trims the name of a format or a codec, and puts it in lower case. JSON keeps its case.
std::string canonical_choice(std::string_view text);

// Trims the text, and removes one pair of round, square or curly brackets around it, with the comma
// that may end a tuple.
std::string_view without_brackets(std::string_view text);

// Splits a list of extents such as "64,64", "64x64", "64 × 64", "64 64" or "(64, 64)". An item that
// is left out, as in "64,,64", gives an empty part.
std::vector<std::string> split_extents(std::string_view text);

}  // namespace headrace
