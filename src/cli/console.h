#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/detail/progress_text.h"
#include "headrace/run.h"
#include "headrace/stats.h"

namespace headrace::cli {

// Returns a line such as "copied 2 GiB in 3 s: wrote 1 GiB in 9 objects; peak memory 47 MiB".
std::string copy_summary(std::string_view verb, std::uint64_t total, const Stats& stats);

// Writes everything that goes to stderr. Progress is a bar on a terminal, and an occasional line
// elsewhere. Control characters are escaped, so that names from a store cannot control the
// terminal.
class Console {
 public:
  Console() = default;
  Console(bool quiet, std::optional<LogLevel> log_level) : quiet_(quiet), log_level_(log_level) {}

  void progress(const Progress& progress);
  void log(LogLevel level, std::string_view message);
  void summary(std::string_view text);
  // Prints the summary, followed by the bottleneck if the job was long or the log is verbose.
  void summary(std::string_view text, const Stats& stats);
  void error(std::string_view message);
  // Prints lines without escaping them, for output that cannot go to stdout.
  void text(std::string_view lines);
  // Erases the bar, before anything else is written to the terminal.
  void clear();

  // Progress::total, as last reported.
  std::uint64_t total() const { return total_; }

 private:
  void print_line(std::string_view prefix, std::string_view text);
  void draw(std::string line);

  bool quiet_ = false;
  std::optional<LogLevel> log_level_;
  std::uint64_t total_ = 0;
  ProgressText progress_text_;
  std::size_t drawn_width_ = 0;
};

}  // namespace headrace::cli
