// How Windows spells paths.
#include <algorithm>
#include <array>

#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/os/windows/api.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace headrace::os {
namespace {

bool starts_with_drive(std::string_view path) {
  return path.size() >= 2 && path[1] == ':' && (path[0] | 0x20) >= 'a' && (path[0] | 0x20) <= 'z';
}

// With backslashes, and without "." and "..", which Windows resolves before it follows any link.
std::wstring full_path(const std::string& path) {
  std::wstring typed = to_utf16(with_slashes(path));
  std::ranges::replace(typed, L'/', L'\\');
  return fetch_text([&](wchar_t* buffer, DWORD capacity) {
    return ::GetFullPathNameW(typed.c_str(), capacity, buffer, nullptr);
  });
}

// Only a root ends with a slash, and a drive's letter is a capital.
std::string normalize_path(std::wstring_view full) {
  std::string path = with_slashes(to_utf8(full));
  if (!path.ends_with('/')) path += '/';
  if (path.size() > root_size(path)) path.pop_back();
  if (starts_with_drive(path)) path[0] = static_cast<char>(path[0] & ~0x20);
  return path;
}

bool names_a_device(std::string_view name) {
  const std::string stem = lowercase(trim(name.substr(0, name.find('.'))));
  constexpr std::array<std::string_view, 4> kDevices = {"aux", "con", "nul", "prn"};
  const bool port = stem.size() == 4 && (stem.starts_with("com") || stem.starts_with("lpt")) &&
                    stem[3] >= '1' && stem[3] <= '9';
  return port || std::ranges::count(kDevices, stem) > 0;
}

}  // namespace

std::wstring native_path(const std::string& path) {
  std::wstring full = full_path(path);
  if (full.empty() || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

bool is_remote(const std::wstring& root) {
  return root.starts_with(LR"(\\?\UNC\)") || ::GetDriveTypeW(root.c_str()) == DRIVE_REMOTE;
}

std::string with_slashes(std::string_view path) {
  std::string slashed(path);
  std::ranges::replace(slashed, '\\', '/');
  if (!slashed.starts_with("//?/") && !slashed.starts_with("//./")) return slashed;
  const std::string rest = slashed.substr(4);
  if (lowercase(rest).starts_with("unc/")) return "/" + rest.substr(3);
  return starts_with_drive(rest) ? rest : slashed;
}

std::size_t root_size(std::string_view path) {
  if (starts_with_drive(path)) return path.substr(2).starts_with('/') ? 3 : 0;
  if (!path.starts_with("//")) return path.starts_with('/') ? 1 : 0;
  const std::size_t share = path.find('/', 2);
  const std::size_t end = share == path.npos ? share : path.find('/', share + 1);
  return end == path.npos ? path.size() : end + 1;
}

std::string path_of_file_url(std::string rest) {
  if (rest.empty() || rest.starts_with("~/") || starts_with_drive(rest)) return rest;
  if (!rest.starts_with('/')) return "//" + rest;
  if (starts_with_drive(std::string_view(rest).substr(1))) rest.erase(0, 1);
  return rest;
}

std::string absolute(const std::string& path) {
  const std::wstring full = full_path(path);
  if (full.empty()) fail_with(ERROR_INVALID_NAME, path, "resolve");
  return normalize_path(full);
}

std::string canonical(const std::string& path) {
  std::string whole = absolute(path);
  for (std::string known = whole; !known.empty(); known = parent(known)) {
    const Opened opened = open_native(native_path(known), FILE_READ_ATTRIBUTES);
    if (!opened.handle) continue;
    const std::wstring found = fetch_text([&](wchar_t* buffer, DWORD capacity) {
      return ::GetFinalPathNameByHandleW(opened.handle.get(), buffer, capacity,
                                         FILE_NAME_NORMALIZED);
    });
    // Some RAM disks and network drives cannot tell.
    if (found.empty()) break;
    return absolute(normalize_path(found) + '/' + whole.substr(known.size()));
  }
  return whole;
}

std::string parent(std::string_view path) {
  const std::string slashed = with_slashes(path);
  const std::size_t root = root_size(slashed);
  const std::size_t slash = slashed.rfind('/');
  if (slash == std::string::npos || slashed.size() == root) return {};
  return slashed.substr(0, std::max(slash, root));
}

std::string invalid_key_reason(std::string_view key) {
  if (!is_utf8(key)) return "a name on Windows must be Unicode";
  for (const char letter : key) {
    if (static_cast<unsigned char>(letter) < ' ')
      return "a name on Windows cannot hold a control character";
    if (std::string_view(R"(<>:"\|?*)").find(letter) != std::string_view::npos)
      return std::string("a name on Windows cannot hold '") + letter + '\'';
  }
  for (const std::string_view name : split(key, '/')) {
    if (name == "." || name == "..") continue;
    if (name.ends_with('.') || name.ends_with(' '))
      return "a name on Windows cannot end with a dot or a space";
    if (names_a_device(name))
      return "Windows keeps the name '" + std::string(name) + "' for a device";
  }
  return {};
}

std::string folded(std::string_view name) {
  std::wstring wide = to_utf16(name);
  const auto size = static_cast<int>(wide.size());
  // Without linguistic rules, this goes by the table that file systems use.
  ::LCMapStringEx(LOCALE_NAME_INVARIANT, LCMAP_UPPERCASE, wide.data(), size, wide.data(), size,
                  nullptr, nullptr, 0);
  return to_utf8(wide);
}

std::vector<std::string> temporary_folders() {
  const std::wstring usual =
      fetch_text([](wchar_t* buffer, DWORD capacity) { return ::GetTempPathW(capacity, buffer); });
  return {environment("TMPDIR").value_or(""), usual.empty() ? "" : normalize_path(usual)};
}

std::string settings_folder() {
  const auto folder = environment("APPDATA");
  return folder ? absolute(*folder) : home_folder() + "/AppData/Roaming";
}

std::string home_folder() {
  const auto home = environment("USERPROFILE");
  return home ? absolute(*home) : "";
}

}  // namespace headrace::os
