// headrace copy
#include "headrace/copy.h"

#include "cli/command.h"
#include "headrace/detail/copy_source.h"
#include "headrace/detail/parts.h"
#include "headrace/detail/typed_input.h"
#include "headrace/text.h"

namespace headrace::cli {
namespace {

class CopyCommand final : public Command {
 public:
  Help help() const override {
    return {"copy", "Copy an array or a group, optionally into a new layout.", R"(Examples:
  headrace copy scan.zarr sharded.zarr --chunks 64,64,64 --shards 512,512,512 --memory 256MiB
  headrace copy stack.tif stack.ome.zarr --pyramid auto --voxel-size 2,0.5,0.5
  headrace copy era5.nc era5.zarr
  headrace copy more.zarr tokens.zarr --select :1000000 --at 1376090583

Run an interrupted copy again to resume it.)"};
  }

  void declare(Flags& flags) override {
    flags.location("SRC", "The array or group to read: a path or a URL.", source_);
    flags.location("DST", "Where to write it.", destination_);
    flags.layout(options_.layout, /*has_source=*/true);
    flags.value("--select", "SLICES", "Copy only this selection of SRC: 0:1000,:,-512:",
                [this](const auto& text) { options_.select = parse_selection(nonempty(text)); });
    flags.value("--at", "OFFSET", "Write into the existing array DST at this offset: 0,512,0",
                [this](const auto& text) { options_.at = parse_shape(text); });
    flags.pyramid(pyramid_, has_pyramid_);
    flags.flag("--labels", "Write a label image, whose pyramid takes the mode, not the mean.",
               pyramid_.labels);
    flags.value("--dims", "NAMES", "Name the axes of SRC, over whatever it says itself: t,z,y,x",
                [this](const auto& text) {
                  options_.dims = parse_list(std::string(without_brackets(text)));
                });
    flags.value("--channels", "NAMES", "Name the channels, with optional colours: DAPI:0000FF,GFP",
                [this](const auto& text) { options_.channels = parse_list(text); });
    flags.value("--series", "all|N", "Which images of a file with several. A pyramid takes all.",
                [this](const auto& text) { options_.series = nonempty(text); });
    flags.value("--ome-version", "VERSION", "Write OME-Zarr 0.4, 0.5 or 0.6.",
                [this](const auto& text) { options_.ome_version = nonempty(text); });
    flags.value("--part", "I/N", "Run only part I of N, counted from 0: 3/16",
                [this](const auto& text) { options_.part = parse_part(text); });
    flags.flag("--overwrite", "Replace DST if it is an array or a group.", options_.overwrite);
    flags.flag("--verify", "Read the result back and compare it with SRC.", options_.verify);
    flags.flag("--dry-run", "Print the plan, and write nothing.", dry_run_);
    flags.no_sync();
    flags.job_flags();
    flags.storage_option("--src-option", "SRC", source_);
    flags.storage_option("--dst-option", "DST", destination_);
  }

  bool run(const Context& context) override {
    if (has_pyramid_ || pyramid_.labels) options_.pyramid = pyramid_;
    const auto source = std::visit([](const auto& node) { return CopySource(node); },
                                   open_source(source_, options_.series, context.run));
    if (dry_run_) {
      context.print_plan(plan(source, destination_, options_, context.run));
      context.stats.write({});
      return true;
    }
    const Stats stats = copy(source, destination_, options_, context.run);
    std::string summary = copy_summary(options_.verify ? "copied and verified" : "copied",
                                       context.console.total(), stats);
    if (!stats.axes.empty()) summary += "; the axes are " + printable(stats.axes);
    context.console.summary(summary, stats);
    context.stats.write(stats);
    return true;
  }

  std::string interrupt_message() const override {
    return dry_run_ ? "interrupted" : "interrupted. Run the same command again to resume.";
  }

 private:
  Location source_ = "";
  Location destination_ = "";
  CopyOptions options_;
  Pyramid pyramid_;
  bool has_pyramid_ = false;
  bool dry_run_ = false;
};

}  // namespace

std::unique_ptr<Command> copy_command() { return std::make_unique<CopyCommand>(); }

}  // namespace headrace::cli
