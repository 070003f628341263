#include "cli/console.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <ranges>

#include "base/os/os.h"
#include "base/strings.h"
#include "headrace/text.h"

namespace headrace::cli {
namespace {

// The bottleneck of a shorter job is not printed, since nobody asks why it was slow.
constexpr double kMinSecondsForBottleneck = 2;

// A closed or full stderr is no reason to end a copy, so errors are ignored.
void write(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

const char* log_level_name(LogLevel level) {
  if (level == LogLevel::warning) return "warning";
  return level == LogLevel::info ? "info" : "debug";
}

}  // namespace

std::string copy_summary(std::string_view verb, std::uint64_t total, const Stats& stats) {
  const std::string resumed =
      stats.objects_skipped > 0 ? fmt::format(", {} done earlier", stats.objects_skipped) : "";
  return fmt::format("{} {} in {}: wrote {} in {}{}; peak memory {}", verb, format_size(total),
                     format_time(stats.seconds), format_size(stats.bytes_written),
                     counted(stats.objects_written, "object"), resumed,
                     format_size(stats.peak_memory));
}

void Console::progress(const Progress& progress) {
  total_ = progress.total;
  if (quiet_) return;
  const auto columns = os::terminal_width();
  std::string line = progress_text_.line(progress, columns);
  if (columns) {
    draw(std::move(line));
  } else if (progress_text_.log_line_due()) {
    print_line("", line);
  }
}

void Console::log(LogLevel level, std::string_view message) {
  if (!log_level_ || level < *log_level_) return;
  const char* const name = log_level_name(level);
  for (const auto line : std::views::split(message, '\n')) {
    print_line(fmt::format("headrace: {}: ", name), {line.begin(), line.end()});
  }
}

void Console::summary(std::string_view text) {
  clear();
  if (!quiet_) print_line("", text);
}

void Console::summary(std::string_view text, const Stats& stats) {
  summary(text);
  if (stats.seconds >= kMinSecondsForBottleneck ||
      log_level_.value_or(LogLevel::warning) < LogLevel::warning) {
    summary(stats.bottleneck);
  }
}

void Console::error(std::string_view message) { print_line("headrace: ", message); }

void Console::text(std::string_view lines) {
  clear();
  write(fmt::format("{}{}", lines, lines.ends_with('\n') ? "" : "\n"));
}

void Console::clear() {
  if (drawn_width_ > 0) write(fmt::format("\r{:{}}\r", "", drawn_width_));
  drawn_width_ = 0;
}

void Console::print_line(std::string_view prefix, std::string_view text) {
  clear();
  write(fmt::format("{}{}\n", prefix, printable(text)));
}

void Console::draw(std::string line) {
  const std::size_t width = line.size();
  line.resize(std::max(width, drawn_width_), ' ');
  write("\r" + line);
  drawn_width_ = width;
}

}  // namespace headrace::cli
