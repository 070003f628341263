// The entry point of the `headrace` command: parses the arguments, runs one subcommand, and maps
// errors to exit statuses.
#include <algorithm>
#include <exception>
#include <memory>
#include <new>

#include "base/os/os.h"
#include "base/os/paths.h"
#include "cli/arguments.h"
#include "cli/console.h"
#include "headrace/error.h"
#include "headrace/trace.h"

namespace headrace::cli {
namespace {

constexpr int kDone = 0;
constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;
constexpr int kInterrupted = 130;  // 128 + SIGINT, as shells report it.

bool run_command(Command& command, const CommonOptions& common, Console& console) {
  RunOptions run{common.limits};
  run.whole_process = true;
  run.command_line = true;
  run.trace = common.trace;
  const auto timeline = run.trace ? std::make_unique<Trace>(*run.trace) : nullptr;
  run.progress = [&](const Progress& progress) { console.progress(progress); };
  run.log = [&](LogLevel level, const std::string& message) { console.log(level, message); };
  run.interrupted = os::interrupt_caught;
  return command.run({console, run, StatsOutput(common.stats)});
}

int run(int argc, const char* const* argv) {
  os::prepare_process();
  os::catch_interrupts(kInterrupted);
  Console console;
  Arguments arguments;
  try {
    const std::vector<std::string> words = os::command_line(argc, argv);
    std::vector<const char*> pointers(words.size());
    std::ranges::transform(words, pointers.begin(), [](const auto& word) { return word.c_str(); });
    arguments = parse_arguments(static_cast<int>(pointers.size()), pointers.data());
    if (!arguments.command) {
      print(arguments.text);
      return kDone;
    }
    console = Console(arguments.common.quiet, arguments.common.log_level);
    return run_command(*arguments.command, arguments.common, console) ? kDone : kFailed;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) {
      console.error(arguments.command->interrupt_message());
      return kInterrupted;
    }
    console.error(error.what());
    return error.kind() == ErrorKind::invalid_argument ? kWrongUsage : kFailed;
  } catch (const std::bad_alloc&) {
    console.error("the system has no more memory to give. Set a lower --memory.");
  } catch (const std::exception& error) {
    console.error(error.what());
  }
  return kFailed;
}

}  // namespace
}  // namespace headrace::cli

int main(int argc, char** argv) { return headrace::cli::run(argc, argv); }
