// How the system spells paths, and the calls of os.h that only those who meet typed paths need.
// Every function of os.h takes a path as it is typed. It returns one with '/' between its parts,
// which starts with a root: "/", or on Windows one such as "C:/" or "//server/share/".
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::os {

// With '/' for every separator.
std::string with_slashes(std::string_view path);
// Of a path that is with_slashes(). Zero if it is relative.
std::size_t root_size(std::string_view path);
// `rest` is what follows "file://", without escapes.
std::string path_of_file_url(std::string rest);

// Why a store's key cannot be a path below a folder here. Empty if it can.
std::string objection_to(std::string_view key);
// Equal for names that the system's usual file system does not tell apart.
std::string folded(std::string_view name);

// Where programs keep temporary files, the best place first. Any may be missing.
std::vector<std::string> temporary_folders();
// The words that main() was given, in UTF-8.
std::vector<std::string> command_line(int argc, const char* const* argv);
// As std::fopen(), with the mode "w", "wx" or "a".
std::FILE* open_stdio(const std::string& path, std::string_view mode);

}  // namespace headrace::os
