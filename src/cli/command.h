#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "cli/console.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "headrace/copy.h"
#include "headrace/run.h"

namespace headrace::cli {

// What a command runs with.
struct Context {
  // On stdout, unless that is for --stats alone.
  void show(const Plan& plan) const {
    console.clear();
    stats.is_stdout() ? console.text(to_string(plan)) : print(to_string(plan));
  }

  Console& console;
  RunOptions run;
  StatsOutput stats;
};

class Command {
 public:
  struct Help {
    std::string name;
    std::string summary;
    std::string examples;
  };

  virtual ~Command() = default;

  virtual Help help() const = 0;
  virtual void declare(Flags& flags) = 0;
  // False if it found a fault; any other failure throws.
  [[nodiscard]] virtual bool run(const Context& context) = 0;
  // What to say after Ctrl-C.
  virtual std::string interrupted() const { return "interrupted"; }
};

std::unique_ptr<Command> copy_command();
std::unique_ptr<Command> verify_command();
std::unique_ptr<Command> info_command();
std::unique_ptr<Command> preview_command();
std::unique_ptr<Command> stream_command();
std::unique_ptr<Command> resave_command();

}  // namespace headrace::cli
