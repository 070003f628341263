// How the system spells paths, and the calls that only code which handles the user's paths needs.
//
// Every function of os.h accepts a path as the user typed it. A path that it returns has '/'
// between its parts, and starts with a root: "/", or on Windows one such as "C:/" or
// "//server/share/".
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::os {

// Replaces every separator with '/'.
std::string with_slashes(std::string_view path);
// The length of the root of a path from with_slashes(). Zero if the path is relative.
std::size_t root_size(std::string_view path);
// `rest` is what follows "file://", without escapes.
std::string path_of_file_url(std::string rest);

// The reason why a store's key cannot be a relative path on this system. Empty if it can.
std::string invalid_key_reason(std::string_view key);
// Folds case where the system's usual file system ignores it, so names of one file compare equal.
std::string folded(std::string_view name);

// Where programs keep temporary files, the best place first. Any may be missing.
std::vector<std::string> temporary_folders();
// Where programs such as gcloud keep the user's settings: ~/.config, or on Windows %APPDATA%.
std::string settings_folder();
// The arguments of main(), in UTF-8.
std::vector<std::string> command_line(int argc, const char* const* argv);
// Splits a command into words. Quotes and backslashes work as in a shell, and nothing else does.
// Empty if a quote is not closed. On Windows the rules are those of Microsoft's C library, and a
// backslash in the first word, which is the program, escapes nothing.
std::vector<std::string> split_words(std::string_view line);
// As std::fopen(), with the mode "w", "wx" or "a".
std::FILE* open_stdio(const std::string& path, std::string_view mode);

}  // namespace headrace::os
