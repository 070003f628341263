// headrace verify
#include "headrace/verify.h"

#include <fmt/format.h>

#include "base/strings.h"
#include "cli/command.h"
#include "headrace/text.h"

namespace headrace::cli {
namespace {

class VerifyCommand final : public Command {
 public:
  Help help() const override {
    return {"verify", "Check that a dataset is whole, or that two hold and mean the same.",
            R"(Examples:
  headrace verify scan.zarr
  headrace verify backup.zarr scan.zarr --memory 256MiB)"};
  }

  void declare(Flags& flags) override {
    flags.location("PATH", "The array or group to check: a path or a URL.", location_);
    flags.location("OTHER", "An array or group to compare it with.", other_,
                   Flags::Occurrence::optional);
    flags.flag("--values-only", "Check only the values, and not attributes or side files.",
               options_.values_only);
    flags.job_flags();
    flags.storage_option("--src-option", "PATH", location_);
    flags.storage_option("--dst-option", "OTHER", other_);
    flags.needs("--dst-option", "OTHER");
  }

  bool run(const Context& context) override {
    Console& console = context.console;
    const auto report = [&](const Fault& fault) {
      console.error(fmt::format("{}: {}", fault.object, fault.cause));
    };
    const auto other = other_.url.empty() ? std::nullopt : std::optional(other_);
    const Verdict verdict = verify(location_, other, report, context.run, options_);
    if (verdict) {
      console.summary(fmt::format("verified {} in {}: {}; peak memory {}",
                                  format_size(console.total()), format_time(verdict.stats.seconds),
                                  other ? "all values are equal" : "every chunk decodes",
                                  format_size(verdict.stats.peak_memory)),
                      verdict.stats);
    } else {
      console.summary(fmt::format("found {}", counted(verdict.faults, "fault")));
    }
    context.stats.write(verdict.stats);
    return static_cast<bool>(verdict);
  }

 private:
  Location location_ = "";
  Location other_ = "";
  VerifyOptions options_;
};

}  // namespace

std::unique_ptr<Command> verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace headrace::cli
