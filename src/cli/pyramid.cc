// headrace pyramid
#include "base/strings.h"
#include "cli/command.h"
#include "headrace/copy.h"

namespace headrace::cli {
namespace {

class PyramidCommand final : public Command {
 public:
  Help help() const override {
    return {"pyramid", "Replace the coarser levels of an OME-Zarr image, in place.", R"(Examples:
  headrace pyramid image.ome.zarr
  headrace pyramid plate.zarr --levels 4 --memory 1GiB

The full resolution stays as it is. Run an interrupted job again to finish it.)"};
  }

  void declare(Flags& flags) override {
    flags.location("IMAGE", "An image, a plate or a series: a path or a URL.", image_);
    flags.value("--levels", "auto|N", "The number of levels, including full resolution.",
                [this](const auto& text) {
                  if (lowercase(text) != "auto") levels_ = parse_count(text);
                });
    flags.no_sync();
    flags.job_flags();
    flags.storage_option("--dst-option", "IMAGE", image_);
  }

  bool run(const Context& context) override {
    const Stats stats = pyramid(image_, levels_, context.run);
    context.console.summary(copy_summary("downsampled", context.console.total(), stats), stats);
    context.stats.write(stats);
    return true;
  }

  std::string interrupt_message() const override {
    return "interrupted. Run the same command again to resume.";
  }

 private:
  Location image_ = "";
  std::optional<int> levels_;
};

}  // namespace

std::unique_ptr<Command> pyramid_command() { return std::make_unique<PyramidCommand>(); }

}  // namespace headrace::cli
