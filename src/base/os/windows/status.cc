#include "base/os/windows/status.h"

#include <array>
#include <limits>

#include "base/fail.h"
#include "base/fingerprint.h"
#include "base/os/windows/rename.h"
#include "base/os/windows/volume.h"

namespace headrace::os {
namespace {

// Windows counts tenths of microseconds from 1601.
constexpr std::uint64_t kUnixEpoch = 116'444'736'000'000'000;

std::uint64_t number_of(HANDLE handle) {
  constexpr int kInternalInformation = 6;
  static auto* const query =
      native_function<LONG WINAPI(HANDLE, void*, void*, ULONG, int)>("NtQueryInformationFile");
  std::array<std::uintptr_t, 2> outcome{};
  std::uint64_t number = 0;
  if (query != nullptr &&
      query(handle, outcome.data(), &number, sizeof number, kInternalInformation) == 0 &&
      number != std::numeric_limits<std::uint64_t>::max()) {
    return number;
  }
  // ReFS has numbers of 128 bits.
  FILE_ID_INFO id{};
  ::GetFileInformationByHandleEx(handle, FileIdInfo, &id, sizeof id);
  return fingerprint(as_text(std::as_bytes(std::span(&id.FileId, 1))));
}

}  // namespace

FileStatus to_status(DWORD attributes, std::uint64_t size, std::uint64_t modified) {
  return {
      .type = (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? FileType::folder : FileType::regular,
      .size = size,
      .modified_ns = static_cast<std::int64_t>((modified - kUnixEpoch) * 100)};
}

FileStatus status_of(HANDLE handle, const std::string& path) {
  if (::GetFileType(handle) != FILE_TYPE_DISK) return {};
  FILE_BASIC_INFO basic{};
  FILE_STANDARD_INFO standard{};
  if (!::GetFileInformationByHandleEx(handle, FileBasicInfo, &basic, sizeof basic) ||
      !::GetFileInformationByHandleEx(handle, FileStandardInfo, &standard, sizeof standard)) {
    fail_with(::GetLastError(), path, "inspect");
  }
  FileStatus status =
      to_status(basic.FileAttributes, standard.EndOfFile.QuadPart, basic.LastWriteTime.QuadPart);
  status.number = number_of(handle);
  // Asking a file for its volume costs more than all the rest, so only folders are asked.
  DWORD serial = 0;
  const bool asked =
      status.type == FileType::folder &&
      ::GetVolumeInformationByHandleW(handle, nullptr, 0, &serial, nullptr, nullptr, nullptr, 0);
  status.device = asked ? serial : volume_of(path).serial;
  return status;
}

void refuse_broken_link(const std::string& path) {
  for (std::string way = path; !way.empty(); way = parent(way)) {
    const std::wstring native = native_path(way);
    const DWORD attributes = ::GetFileAttributesW(native.c_str());
    if (attributes == INVALID_FILE_ATTRIBUTES) continue;
    if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
        means_absent(open_native(native, FILE_READ_ATTRIBUTES).error)) {
      fail(ErrorKind::damaged, "{}: is a link to something that is not there", way);
    }
    return;
  }
}

std::optional<FileStatus> status(const std::string& path) {
  if (path.empty()) return std::nullopt;
  const Opened opened = open_existing(path, FILE_READ_ATTRIBUTES);
  if (opened.handle) return status_of(opened.handle.get(), path);
  if (!means_absent(opened.error)) fail_with(opened.error, path, "inspect");
  return std::nullopt;
}

}  // namespace headrace::os
