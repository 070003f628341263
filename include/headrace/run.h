// The limits and callbacks of a call, and the process's defaults for them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace headrace {

// What a call may use. A field left unset falls back to the process defaults.
struct Limits {
  // A hard limit on what the call adds to the process. Calls without one share the default.
  std::optional<std::uint64_t> memory = {};
  std::optional<int> threads = {};
  // Whether success means that the data is on stable storage.
  std::optional<bool> sync = {};
  // A folder for data that does not fit in memory.
  std::optional<std::string> scratch = {};
};

// Changes the process defaults, for those fields of `limits` that are set.
void configure(const Limits& limits);
// The defaults in force: configure(), else HEADRACE_MEMORY and HEADRACE_THREADS, else the machine.
Limits defaults();

struct Progress {
  std::string_view activity;  // "copying" or "verifying", for example.
  std::uint64_t done = 0;     // In bytes of values, including those that needed no work.
  std::uint64_t total = 0;
  std::uint64_t skipped = 0;  // The part of `done` that needed no work; leave it out of rates.
  std::uint64_t memory = 0;   // Held now; with RunOptions::whole_process, the resident size.
};

enum class LogLevel { debug, info, warning };

// How to run one call. The callbacks run on the calling thread only; one that throws ends the call.
struct RunOptions : Limits {
  // Makes `memory` bound the resident size of the whole process, as on the command line.
  bool whole_process = false;
  // A file for a timeline of the call, which Perfetto opens.
  std::optional<std::string> trace = {};
  // Called about ten times a second, and once at the end.
  std::function<void(const Progress&)> progress = {};
  std::function<void(LogLevel, const std::string&)> log = {};
  // Polled while the call runs. True stops it with ErrorKind::interrupted.
  std::function<bool()> interrupted = {};
  // Makes messages name options as the command spells them, such as --memory.
  bool command_line = false;
};

}  // namespace headrace
