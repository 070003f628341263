#pragma once

#include <memory>
#include <string>

#include "cli/command.h"

namespace headrace::cli {

// What the command line says.
struct Arguments {
  std::unique_ptr<Command> command;  // Null for --help and --version,
  std::string text;                  // which ask for this.
  Common common;
};

// Touches no file. Wrong usage throws ErrorKind::invalid_argument.
Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace headrace::cli
