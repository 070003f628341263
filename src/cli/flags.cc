#include "cli/flags.h"

#include <fmt/format.h>

#include <climits>

#include "base/strings.h"
#include "headrace/error.h"
#include "headrace/text.h"

namespace headrace::cli {
namespace {

std::optional<LogLevel> parse_log_level(const std::string& text) {
  const std::string word = lowercase(text);
  if (word == "debug" || word == "trace") return LogLevel::debug;
  if (word == "info") return LogLevel::info;
  if (word == "warning" || word == "warn") return LogLevel::warning;
  if (word != "error") refuse(fmt::format("'{}' is not debug, info, warning or error", text));
  return std::nullopt;
}

}  // namespace

void refuse(const std::string& message) { throw Error(ErrorKind::invalid_argument, message); }

std::string nonempty(const std::string& text) {
  if (text.empty()) refuse("cannot be empty");
  return text;
}

int parse_count(const std::string& text) {
  const std::int64_t number = parse_integer(text).value_or(-1);
  if (number < 0 || number > INT_MAX) refuse(fmt::format("'{}' is not a count", text));
  return static_cast<int>(number);
}

void Flags::flag(const std::string& name, const std::string& help, bool& target) {
  flag(name, help, [&target] { target = true; });
}

void Flags::location(const std::string& name, const std::string& help, Location& target,
                     Times times) {
  value(name, "", help, [&target](const auto& text) { target.url = nonempty(text); }, times);
}

void Flags::storage_option(const std::string& name, const std::string& subject, Location& target) {
  const auto read = [&target](const std::string& text) {
    const std::size_t equals = text.find('=');
    // The text may be a secret, so it is not repeated.
    if (equals == 0 || equals == std::string::npos) refuse("takes KEY=VALUE, such as anon=true");
    target.options[text.substr(0, equals)] = text.substr(equals + 1);
  };
  const auto help = fmt::format("For {}: endpoint=URL, anon=true, ... May be repeated.", subject);
  value(name, "KEY=VALUE", help, read, Times::any);
}

void Flags::layout(Layout& target, bool keeps) {
  const std::string end = keeps ? " or keep." : ".";
  value("--format", "NAME",
        fmt::format("zarr3, zarr2{}. Default: by the name of DST, else zarr3.",
                    keeps ? ", n5 or npy" : " or n5"),
        [&](const auto& text) { target.format = nonempty(text); });
  value("--chunks", "SHAPE", "The unit of compression: 64,64,64, z=64,y=64,x=64, auto" + end,
        [&](const auto& text) { target.chunks = Blocking::parse(nonempty(text)); });
  value("--shards", "SHAPE", "The unit of storage: 512,512,512, auto, none" + end,
        [&](const auto& text) { target.shards = Blocking::parse(nonempty(text)); });
  value("--codec", "NAME[:LEVEL]", "blosc-zstd:5, blosc-lz4, zstd, gzip, none" + end,
        [&](const auto& text) { target.codec = nonempty(text); });
  flag("--no-checksum", "Leave out the crc32c that compressed Zarr v3 chunks get.",
       [&] { target.checksum = false; });
}

void Flags::pyramid(Pyramid& target, bool& wanted) {
  value("--pyramid", "auto|LEVELS", "Write OME-Zarr with this many levels, the full one too.",
        [&](const auto& text) {
          wanted = true;
          if (lowercase(text) != "auto") target.levels = parse_count(text);
        });
  value("--voxel-size", "SIZES", "For --pyramid: 2,0.5,0.5 in micrometres, or z=2um,x=500nm",
        [&](const auto& text) { target.voxel_size = nonempty(text); });
  needs("--voxel-size", "--pyramid");
}

void Flags::basics() {
  Common& set = common_;
  value("--memory", "SIZE", "A hard limit on the process's peak resident size: 512MiB.",
        [&set](const auto& text) { set.limits.memory = parse_size(text); });
  value("--threads", "N", "Threads that compute. Default: one for each core.",
        [&set](const auto& text) { set.limits.threads = parse_count(text); });
  flag("-q,--quiet", "No progress and no summary.", set.quiet);
  value("--log", "LEVEL", "debug, info, warning (the default) or error.",
        [&set](const auto& text) { set.log_level = parse_log_level(text); });
}

void Flags::job() {
  basics();
  Common& set = common_;
  value("--scratch", "DIR", "A folder for data that does not fit in memory.",
        [&set](const auto& text) { set.limits.scratch = nonempty(text); });
  value("--stats", "FILE", "Write time, bytes and requests as JSON; - for stdout.",
        [&set](const auto& text) { set.stats = nonempty(text); });
  value("--trace", "FILE", "Write a timeline, which Perfetto opens.",
        [&set](const auto& text) { set.trace = nonempty(text); });
}

void Flags::no_sync() {
  flag("--no-sync", "Do not wait for the data to reach stable storage.",
       [&set = common_] { set.limits.sync = false; });
}

}  // namespace headrace::cli
