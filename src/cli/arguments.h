// Parses the command line. Only arguments.cc includes CLI11, which is slow to compile.
#pragma once

#include <memory>
#include <string>

#include "cli/command.h"

namespace headrace::cli {

struct Arguments {
  std::unique_ptr<Command> command;  // Null for --help and --version.
  std::string text;                  // What to print if there is no command.
  CommonOptions common;
};

// Touches no file. Wrong usage throws ErrorKind::invalid_argument.
Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace headrace::cli
