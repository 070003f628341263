// headrace preview
#include "headrace/preview.h"

#include <fmt/format.h>

#include "cli/command.h"

namespace headrace::cli {
namespace {

class PreviewCommand final : public Command {
 public:
  Help help() const override {
    return {"preview", "Draw a slice or a projection as a PNG, with contrast set from the data.",
            R"(Examples:
  headrace preview image.ome.zarr image.png
  headrace preview scan.zarr side.png --select :,1200 --size 2048
  headrace preview stack.tif stack.png --project max)"};
  }

  void declare(Flags& flags) override {
    flags.location("PATH", "The array, image or group: a path or a URL.", location_);
    flags.value(
        "OUT.png", "", "The file to write.",
        [this](const auto& text) { options_.path = parse_path(text); },
        Flags::Occurrence::required);
    flags.value("--select", "SLICES",
                "Draw only this selection of the full resolution: 0,:,40,:512,:512",
                [this](const auto& text) { options_.select = parse_selection(nonempty(text)); });
    flags.value("--project", "max|mean", "Project along z instead of drawing the middle slice.",
                [this](const auto& text) { options_.projection = parse_projection(text); });
    flags.value("--size", "PIXELS", "The maximum width and height. Default: 1024.",
                [this](const auto& text) { options_.size = parse_count(text); });
    flags.flag("--labels", "Give each value a colour of its own.", options_.labels);
    flags.no_sync();
    flags.job_flags();
    flags.storage_option("--src-option", "PATH", location_);
  }

  bool run(const Context& context) override {
    const Preview result =
        preview(open_any(location_, Array::Mode::read, context.run), options_, context.run);
    context.console.summary(
        fmt::format("drew {} x {} pixels in {}: {}", result.width, result.height,
                    format_time(result.stats.seconds), result.description),
        result.stats);
    context.stats.write(result.stats);
    return true;
  }

 private:
  Location location_ = "";
  PreviewOptions options_;
};

}  // namespace

std::unique_ptr<Command> preview_command() { return std::make_unique<PreviewCommand>(); }

}  // namespace headrace::cli
