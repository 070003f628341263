// headrace copy
#include "headrace/copy.h"

#include <fmt/format.h>
#include "base/strings.h"
#include "cli/command.h"
#include "headrace/detail/parts.h"
#include "headrace/detail/typed_input.h"
#include "headrace/detail/url.h"
#include "headrace/text.h"

namespace headrace::cli {
namespace {

DataType parse_type(const std::string& text) {
  try {
    return DataType::parse(text);
  } catch (const Error& error) {
    usage_error(fmt::format("{}. Give one such as float32 or uint16.", error.what()));
  }
}

class CopyCommand final : public Command {
 public:
  Help help() const override {
    return {"copy", "Copy an array or a group, optionally into a new layout.", R"(Examples:
  headrace copy scan.zarr sharded.zarr --chunks 64,64,64 --shards 512,512,512 --memory 256MiB
  headrace copy stack.tif stack.ome.zarr --pyramid auto --voxel-size 2,0.5,0.5
  headrace copy 'era5/*.nc' era5.zarr --concat time --unpack
  headrace copy tomorrow.nc era5.zarr --append time
  headrace copy era5.zarr start.zarr --variables t2m,u10 --select time=0:48
  headrace copy more.zarr tokens.zarr --select :1000000 --at 1376090583

Run an interrupted copy again to resume it.)"};
  }

  void declare(Flags& flags) override {
    flags.value(
        "SRC", "SRC... DST", "The arrays or groups to read, then where to write: paths or URLs.",
        [this](const auto& text) { operands_.push_back(text); }, Flags::Occurrence::rest);
    flags.layout(options_.layout, /*has_source=*/true);
    declare_view(flags);
    flags.value("--at", "OFFSET", "Write into the existing DST at this offset: 0,512,0 or time=24",
                [this](const auto& text) { parse_offset(text); });
    flags.value("--append", "AXIS", "Add SRC to the end of DST along this axis: time",
                [this](const auto& text) { options_.append = nonempty(std::string(trim(text))); });
    flags.excludes("--append", "--at");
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
    try {
      return run_copy(context);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::already_exists || operands_.size() == 2 ||
          !options_.append.empty())
        throw;
      // The usual advice to overwrite could destroy a source.
      throw Error(
          error.kind(),
          fmt::format(
              "{}: exists, and is taken for DST because it comes last. If it is a source, add DST. "
              "Otherwise remove it, or use --overwrite.",
              redact_url(destination_.url)));
    }
  }

 private:
  bool run_copy(const Context& context) {
    if (has_pyramid_ || pyramid_.labels) options_.pyramid = pyramid_;
    if (operands_.size() < 2) usage_error("DST is required. See 'headrace copy --help'.");
    if (std::ranges::count(operands_, "") > 0)
      usage_error(fmt::format("{}: cannot be empty", operands_.back().empty() ? "DST" : "SRC"));
    if (operands_.size() > 2 && parse_integer(operands_.back())) {
      usage_error(fmt::format("unexpected '{}'.{}", operands_.back(), kOneWordHint));
    }
    destination_.url = operands_.back();
    const CopySource source = sources();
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

  void declare_view(Flags& flags) {
    const auto axis = [](std::string& target) {
      return [&target](const auto& text) { target = nonempty(std::string(trim(text))); };
    };
    const auto names = [](std::vector<std::string>& target) {
      return [&target](const auto& text) {
        std::ranges::move(parse_list(text), std::back_inserter(target));
      };
    };
    flags.value("--concat", "AXIS", "Join the sources along an axis that they have: time or 0",
                axis(options_.concat));
    flags.value("--stack", "AXIS", "Join the sources along a new first axis: c",
                axis(options_.stack));
    flags.excludes("--concat", "--stack");
    flags.value("--variables", "NAMES", "Copy only these members, with their coordinates: t2m,u10",
                names(options_.variables), Flags::Occurrence::any);
    flags.value("--exclude", "PATTERN", "Leave out the members that match: 'uns/*'",
                names(options_.exclude), Flags::Occurrence::any);
    flags.value("--select", "SLICES",
                "Copy only this selection of SRC: 0:1000,:,-512: or time=0:744",
                [this](const std::string& text) {
                  if (text.find('=') != std::string::npos) {
                    options_.select_by_name = parse_named_selection(text);
                  } else {
                    options_.select = parse_selection(nonempty(text));
                  }
                });
    flags.flag("--unpack", "Apply CF's scale, offset and missing value.", options_.unpack);
    flags.value("--dtype", "TYPE", "Cast the values. One that does not fit is an error: float32",
                [this](const auto& text) { options_.dtype = parse_type(text); });
  }

  void parse_offset(const std::string& text) {
    if (text.find('=') == std::string::npos) {
      options_.at = parse_shape(text);
      return;
    }
    for (const auto& [name, item] : parse_named_selection(text)) {
      if (!std::holds_alternative<std::int64_t>(item))
        usage_error("an offset is one number, as in time=24");
      options_.at_by_name.emplace_back(name, std::get<std::int64_t>(item));
    }
  }

  // The storage options are for those of several sources that are remote.
  Sources sources() const {
    Sources all;
    for (const std::string& url : std::span(operands_).first(operands_.size() - 1)) {
      const bool takes_options =
          operands_.size() == 2 || !url_scheme(url).empty() || url.starts_with('@');
      all.emplace_back(Location(url, takes_options ? source_.options : StorageOptions()));
    }
    return all;
  }

  std::vector<std::string> operands_;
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
