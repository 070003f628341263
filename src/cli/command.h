// The interface of a subcommand. Each has a source file of its own name in this folder.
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

// The options and outputs that a command runs with.
struct Context {
  // Prints the plan on stdout, or on stderr if --stats uses stdout.
  void print_plan(const Plan& plan) const {
    console.clear();
    if (stats.is_stdout()) {
      console.text(to_string(plan));
    } else {
      print(to_string(plan));
    }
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
  // Declares the operands and flags. Parsing stores their values in the command, before run().
  virtual void declare(Flags& flags) = 0;
  // Returns false if a check found a fault in the data. Any other failure throws.
  [[nodiscard]] virtual bool run(const Context& context) = 0;
  // The message to print after Ctrl-C.
  virtual std::string interrupt_message() const { return "interrupted"; }
};

std::unique_ptr<Command> copy_command();
std::unique_ptr<Command> pyramid_command();
std::unique_ptr<Command> verify_command();
std::unique_ptr<Command> info_command();
std::unique_ptr<Command> preview_command();
std::unique_ptr<Command> stream_command();
std::unique_ptr<Command> resave_command();

}  // namespace headrace::cli
