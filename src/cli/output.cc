#include "cli/output.h"

#include <fmt/format.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/os/os.h"
#include "base/os/paths.h"
#include "headrace/error.h"

namespace headrace::cli {
namespace {

[[noreturn]] void fail_to_write(std::string_view name, std::string_view what) {
  const int code = errno;
  throw Error(
      ErrorKind::io,
      fmt::format("{}: cannot write {}: {}", name, what, std::generic_category().message(code)),
      code);
}

bool write_lines(std::FILE* file, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), file) == text.size() &&
         (text.ends_with('\n') || std::fputc('\n', file) != EOF) && std::fflush(file) == 0;
}

}  // namespace

void print(std::string_view text) {
  // It is not an error if the reader closes the pipe early, as `head` does.
  if (!write_lines(stdout, text) && errno != EPIPE) fail_to_write("stdout", "the result");
}

StatsOutput::StatsOutput(std::optional<std::string> path) : path_(std::move(path)) {
  if (!path_ || is_stdout()) return;
  // Tests that a new file can be created.
  if (File(os::open_stdio(*path_, "wx"))) {
    os::remove_file(*path_);
    return;
  }
  held_.reset(os::open_stdio(*path_, "a"));
  if (!held_) fail_to_write(*path_, "--stats here");
}

void StatsOutput::write_json(std::string_view text) const {
  if (!path_) return;
  if (is_stdout()) return print(text);
  const File file(os::open_stdio(*path_, "w"));
  if (!file || !write_lines(file.get(), text)) fail_to_write(*path_, "--stats here");
}

}  // namespace headrace::cli
