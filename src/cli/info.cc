// headrace info
#include "headrace/info.h"

#include "cli/command.h"

namespace headrace::cli {
namespace {

class InfoCommand final : public Command {
 public:
  Help help() const override {
    return {"info", "Show an array's layout and stored size, or a group as a tree.",
            R"(Examples:
  headrace info plate.zarr
  headrace info scan.zarr --json)"};
  }

  void declare(Flags& flags) override {
    flags.location("PATH", "The array or group: a path or a URL.", location_);
    flags.flag("--json", "Print one JSON object.", json_);
    flags.basic_flags();
    flags.storage_option("--src-option", "PATH", location_);
  }

  bool run(const Context& context) override {
    const Info found = info(location_, context.run);
    context.console.clear();
    print(json_ ? to_json(found) : to_string(found));
    return true;
  }

 private:
  Location location_ = "";
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> info_command() { return std::make_unique<InfoCommand>(); }

}  // namespace headrace::cli
