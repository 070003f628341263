#pragma once

#include <functional>
#include <optional>
#include <string>

#include "headrace/copy.h"
#include "headrace/layout.h"
#include "headrace/location.h"
#include "headrace/run.h"

namespace headrace::cli {

// What the flags that several commands have say.
struct Common {
  Limits limits;
  bool quiet = false;
  std::optional<LogLevel> log_level = LogLevel::warning;  // Empty shows errors alone.
  std::optional<std::string> stats;                       // A path, or "-" for stdout.
  std::optional<std::string> trace;
};

// Where a command declares its operands and flags. An Error from a reader gains the flag's name.
class Flags {
 public:
  using Reader = std::function<void(const std::string&)>;
  enum class Times { optional, required, any };

  Flags(const Flags&) = delete;
  Flags& operator=(const Flags&) = delete;
  virtual ~Flags() = default;

  // A `name` without dashes is an operand.
  virtual void value(const std::string& name, const std::string& placeholder,
                     const std::string& help, Reader read, Times times = Times::optional) = 0;
  virtual void flag(const std::string& name, const std::string& help,
                    std::function<void()> set) = 0;
  // Both must have been declared.
  virtual void excludes(const std::string& name, const std::string& other) = 0;
  virtual void needs(const std::string& name, const std::string& other) = 0;

  void flag(const std::string& name, const std::string& help, bool& target);
  void location(const std::string& name, const std::string& help, Location& target,
                Times times = Times::required);
  void storage_option(const std::string& name, const std::string& subject, Location& target);
  // --format, --chunks, --shards and --codec. `keeps` says that there is a source to keep them
  // from.
  void layout(Layout& target, bool keeps);
  // --pyramid and --voxel-size. `wanted` says whether the first is given.
  void pyramid(Pyramid& target, bool& wanted);
  // --memory, --threads, --quiet and --log.
  void basics();
  // Those, and for a command that goes through values, --scratch, --stats and --trace.
  void job();
  void no_sync();

  Common& common() { return common_; }

 protected:
  explicit Flags(Common& common) : common_(common) {}

 private:
  Common& common_;
};

// Ends the command as wrong usage.
[[noreturn]] void refuse(const std::string& message);
// Refuses an empty text: an unset shell variable must not mean the current folder, or a default.
std::string nonempty(const std::string& text);
int parse_count(const std::string& text);

}  // namespace headrace::cli
