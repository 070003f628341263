// What the fuzz targets share. An Error is the right answer to bad input; anything else is a bug.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "base/function_ref.h"

namespace headrace::fuzz {

// Processes one input. Each target defines this.
void run(std::string_view input);

// Runs `parse`, and ignores an Error.
void attempt(FunctionRef<void()> parse);

// Removes and returns the start of `input`, up to a line that holds "--".
std::string_view take_part(std::string_view& input);

// The folder that put() and use_arrays() work in. It is empty at the start of each run.
inline constexpr const char* kRoot = "memory://fuzz/";
void put(std::string_view key, std::string_view bytes);
// Opens each path, and reads, describes and copies a corner of the array there.
void use_arrays(std::initializer_list<std::string_view> paths);

}  // namespace headrace::fuzz
