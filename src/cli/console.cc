#include "cli/console.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ranges>

#include "base/os.h"
#include "base/strings.h"
#include "headrace/text.h"

namespace headrace::cli {
namespace {

// Lines in a log come at doubling intervals, up to this one.
constexpr std::chrono::steady_clock::duration kLongestLineInterval = std::chrono::minutes(1);
// Nobody asks why a job of fewer seconds is slow.
constexpr double kWorthExplaining = 2;
constexpr int kNarrowestBar = 10;
constexpr int kWidestBar = 40;
// The columns kept for the text around the bar, so that the bar's length holds still.
constexpr int kTextColumns = 68;

// A closed or full stderr is no reason to end a copy, so errors are ignored.
void write(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

bool is_endless(const Progress& progress) { return progress.total == 0 && progress.done > 0; }

double fraction_done(const Progress& progress) {
  if (progress.done >= progress.total) return 1;
  return static_cast<double>(progress.done) / static_cast<double>(progress.total);
}

// Such as "42% of 2.25 GiB, 1.1 GiB/s, 12 s left, memory 53 MiB".
std::string describe(const Progress& progress, double seconds) {
  if (is_endless(progress)) {
    const double rate = static_cast<double>(progress.done) / std::max(seconds, 0.05);
    return fmt::format("{}, {}/s, memory {}", format_size(progress.done),
                       format_size(static_cast<std::uint64_t>(rate)), format_size(progress.memory));
  }
  std::string text = fmt::format("{:.0f}% of {}", std::floor(100 * fraction_done(progress)),
                                 format_size(progress.total));
  if (progress.done > progress.skipped && seconds > 0.05) {
    const double rate = static_cast<double>(progress.done - progress.skipped) / seconds;
    const auto left = static_cast<double>(progress.total - std::min(progress.done, progress.total));
    text += fmt::format(", {}/s, {} left", format_size(static_cast<std::uint64_t>(rate)),
                        format_time(std::ceil(left / rate)));
  }
  return text + fmt::format(", memory {}", format_size(progress.memory));
}

std::string bar(double fraction, int columns) {
  const int width = std::min(columns - kTextColumns, kWidestBar);
  if (width < kNarrowestBar) return "";
  const auto filled = static_cast<std::size_t>(fraction * width);
  return fmt::format("[{:<{}}] ", std::string(filled, '#'), width);
}

}  // namespace

std::string format_time(double seconds) {
  if (seconds < 59.5) return fmt::format("{:.2g} s", std::round(seconds * 1000) / 1000);
  const auto whole = std::llround(std::min(seconds, 1e12));
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole % 3600 / 60);
}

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
  const auto now = Clock::now();
  if (progress.activity != activity_) {
    activity_ = progress.activity;
    activity_start_ = last_report_;
  }
  last_report_ = now;
  const std::string text =
      describe(progress, std::chrono::duration<double>(now - activity_start_).count());

  if (const auto columns = os::terminal_width()) {
    // A line that reached the last column would wrap, and could not be drawn over.
    draw(fmt::format("{} {}{}", activity_,
                     is_endless(progress) ? "" : bar(fraction_done(progress), *columns), text)
             .substr(0, static_cast<std::size_t>(*columns - 1)));
  } else if (now - last_line_ >= line_interval_) {
    print_line("", fmt::format("{}: {}", activity_, text));
    last_line_ = now;
    line_interval_ = std::min(2 * line_interval_, kLongestLineInterval);
  }
}

void Console::log(LogLevel level, std::string_view message) {
  if (!log_level_ || level < *log_level_) return;
  const char* name = level == LogLevel::warning ? "warning"
                     : level == LogLevel::info  ? "info"
                                                : "debug";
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
  if (stats.seconds >= kWorthExplaining ||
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
