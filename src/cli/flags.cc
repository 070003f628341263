#include "cli/flags.h"

#include <fmt/format.h>

#include <climits>

#include "base/strings.h"
#include "headrace/detail/typed_input.h"
#include "headrace/error.h"
#include "headrace/text.h"

namespace headrace::cli {
namespace {

std::optional<LogLevel> parse_log_level(const std::string& text) {
  const std::string word = lowercase(text);
  if (word == "debug" || word == "trace") return LogLevel::debug;
  if (word == "info") return LogLevel::info;
  if (word == "warning" || word == "warn") return LogLevel::warning;
  if (word != "error") usage_error(fmt::format("'{}' is not debug, info, warning or error", text));
  return std::nullopt;
}

}  // namespace

void usage_error(const std::string& message) { throw Error(ErrorKind::invalid_argument, message); }

std::string nonempty(const std::string& text) {
  if (text.empty()) usage_error("cannot be empty");
  return text;
}

std::string parse_path(const std::string& text) { return expand_home(nonempty(text)); }

std::string parse_choice(const std::string& text) { return nonempty(canonical_choice(text)); }

int parse_count(const std::string& text) {
  const std::int64_t number = parse_integer(trim(text)).value_or(-1);
  if (number < 0 || number > INT_MAX) usage_error(fmt::format("'{}' is not a count", text));
  return static_cast<int>(number);
}

std::vector<std::string> parse_list(const std::string& text) {
  if (trim(text).empty()) usage_error("cannot be empty");
  std::vector<std::string> items;
  for (const std::string_view item : split(text, ',')) items.emplace_back(trim(item));
  return items;
}

void Flags::flag(const std::string& name, const std::string& help, bool& target) {
  flag(name, help, [&target] { target = true; });
}

void Flags::location(const std::string& name, const std::string& help, Location& target,
                     Occurrence occurrence) {
  value(name, "", help, [&target](const auto& text) { target.url = nonempty(text); }, occurrence);
}

void Flags::storage_option(const std::string& name, const std::string& operand, Location& target) {
  const auto read = [&target](const std::string& text) {
    const std::size_t equals = text.find('=');
    // The text may be a secret, so the message does not quote it.
    if (equals == 0 || equals == std::string::npos)
      usage_error("takes KEY=VALUE, such as anon=true");
    target.options[text.substr(0, equals)] = text.substr(equals + 1);
  };
  const auto help = fmt::format(
      "A storage option for {}, such as anon=true or endpoint=URL. Repeatable.", operand);
  value(name, "KEY=VALUE", help, read, Occurrence::any);
}

void Flags::layout(Layout& target, bool has_source) {
  const std::string ending = has_source ? " or keep." : ".";
  value("--format", "NAME",
        fmt::format("zarr3, zarr2{}. Default: from the name of DST, else zarr3.",
                    has_source ? ", n5 or npy" : " or n5"),
        [&](const auto& text) { target.format = parse_choice(text); });
  value("--chunks", "SHAPE", "The chunk shape: 64,64,64, z=64,y=64,x=64, auto" + ending,
        [&](const auto& text) { target.chunks = Blocking::parse(nonempty(text)); });
  value("--shards", "SHAPE", "The shard shape: 512,512,512, auto, none" + ending,
        [&](const auto& text) { target.shards = Blocking::parse(nonempty(text)); });
  value("--codec", "NAME[:LEVEL]", "blosc-zstd:5, blosc-lz4, zstd, gzip, none" + ending,
        [&](const auto& text) { target.codec = parse_choice(text); });
  flag("--no-checksum", "Do not add a crc32c checksum to compressed Zarr v3 chunks.",
       [&] { target.checksum = false; });
}

void Flags::pyramid(Pyramid& target, bool& wanted) {
  value("--pyramid", "auto|LEVELS", "Write an OME-Zarr pyramid. LEVELS includes full resolution.",
        [&](const auto& text) {
          wanted = true;
          if (lowercase(text) != "auto") target.levels = parse_count(text);
        });
  value("--voxel-size", "SIZES", "For --pyramid: 2,0.5,0.5 in micrometres, or z=2um,x=500nm",
        [&](const auto& text) { target.voxel_size = nonempty(text); });
  needs("--voxel-size", "--pyramid");
}

void Flags::basic_flags() {
  CommonOptions& common = common_;
  value("--memory", "SIZE", "A hard limit on the process's peak resident size: 512MiB.",
        [&common](const auto& text) { common.limits.memory = parse_size(text); });
  value("--threads", "N", "The number of worker threads. Default: one per core.",
        [&common](const auto& text) { common.limits.threads = parse_count(text); });
  flag("-q,--quiet", "No progress and no summary.", common.quiet);
  value("--log", "LEVEL", "debug, info, warning (the default) or error.",
        [&common](const auto& text) { common.log_level = parse_log_level(text); });
}

void Flags::job_flags() {
  basic_flags();
  CommonOptions& common = common_;
  value("--scratch", "DIR", "A folder for data that does not fit in memory.",
        [&common](const auto& text) { common.limits.scratch = parse_path(text); });
  value("--stats", "FILE", "Write time, bytes and requests as JSON; - for stdout.",
        [&common](const auto& text) { common.stats = parse_path(text); });
  value("--trace", "FILE", "Write a trace that Perfetto can open.",
        [&common](const auto& text) { common.trace = parse_path(text); });
}

void Flags::no_sync() {
  flag("--no-sync", "Do not wait for the data to reach stable storage.",
       [&common = common_] { common.limits.sync = false; });
}

}  // namespace headrace::cli
