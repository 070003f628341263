// The part of Python's literal syntax that .npy headers use.
#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace headrace {

// Dictionaries, lists, tuples (which become arrays), strings, whole numbers, True, False and None.
// `text` is UTF-8. Throws ErrorKind::damaged with the cause alone.
Json parse_python_literal(std::string_view text);

// A string in quotes. What is not ASCII stays UTF-8.
std::string python_string(std::string_view text);

}  // namespace headrace
