#pragma once

#include <functional>
#include <optional>
#include <string>

#include "headrace/copy.h"
#include "headrace/layout.h"
#include "headrace/location.h"
#include "headrace/run.h"

namespace headrace::cli {

// The values of the flags that several commands share.
struct CommonOptions {
  Limits limits;
  bool quiet = false;
  std::optional<LogLevel> log_level = LogLevel::warning;  // Empty shows errors alone.
  std::optional<std::string> stats;                       // A path, or "-" for stdout.
  std::optional<std::string> trace;
};

// The interface through which a command declares its operands and flags. It hides CLI11 from the
// commands. If a Parser throws an Error, the flag's name is added to the message.
class Flags {
 public:
  using Parser = std::function<void(const std::string&)>;
  // `rest` takes all the operands, at least one. The help shows its placeholder as its name.
  enum class Occurrence { optional, required, any, rest };

  Flags(const Flags&) = delete;
  Flags& operator=(const Flags&) = delete;
  virtual ~Flags() = default;

  // Declares a flag that takes a value, or an operand if `name` has no dashes.
  virtual void value(const std::string& name, const std::string& placeholder,
                     const std::string& help, Parser read,
                     Occurrence occurrence = Occurrence::optional) = 0;
  virtual void flag(const std::string& name, const std::string& help,
                    std::function<void()> set) = 0;
  // For excludes() and needs(), both flags must have been declared.
  virtual void excludes(const std::string& name, const std::string& other) = 0;
  virtual void needs(const std::string& name, const std::string& other) = 0;

  void flag(const std::string& name, const std::string& help, bool& target);
  void location(const std::string& name, const std::string& help, Location& target,
                Occurrence occurrence = Occurrence::required);
  void storage_option(const std::string& name, const std::string& subject, Location& target);
  // Declares --format, --chunks, --shards, --codec and --no-checksum. If the command has a source,
  // the help also offers "keep" and the format npy.
  void layout(Layout& target, bool has_source);
  // Declares --pyramid and --voxel-size. Parsing sets `wanted` if --pyramid is given.
  void pyramid(Pyramid& target, bool& wanted);
  // Declares --memory, --threads, --quiet and --log.
  void basic_flags();
  // Declares the basic flags plus --scratch, --stats and --trace, for a command that moves data.
  void job_flags();
  void no_sync();

  CommonOptions& common() { return common_; }

 protected:
  explicit Flags(CommonOptions& common) : common_(common) {}

 private:
  CommonOptions& common_;
};

// Advice for a list such as 64, 64, 64, which the shell has split at its spaces.
inline constexpr const char* kOneWordHint = " Write a list without spaces, or put it in quotes.";

// Throws ErrorKind::invalid_argument, which ends the command with the status for wrong usage.
[[noreturn]] void usage_error(const std::string& message);
// Returns `text`, or throws if it is empty. An unset shell variable must not mean the current
// folder, or a default.
std::string nonempty(const std::string& text);
// For a local file or folder. As nonempty(), but "~" stands for the home folder.
std::string parse_path(const std::string& text);
// For the name of a format or a codec. As nonempty(), but in lower case.
std::string parse_choice(const std::string& text);
int parse_count(const std::string& text);
// Splits the text at its commas.
std::vector<std::string> parse_list(const std::string& text);

}  // namespace headrace::cli
