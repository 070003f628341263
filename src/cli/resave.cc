// headrace resave
#include "headrace/resave.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/strings.h"
#include "cli/command.h"
#include "headrace/detail/url.h"
#include "headrace/error.h"
#include "headrace/text.h"
#include "runtime/settings.h"

namespace headrace::cli {
namespace {

// The tool's command lines set no limit, and are often run many at a time.
constexpr std::uint64_t kResaveMemory = 256 * kMiB;

// As in the tool, a flag may be repeated, and then the last one counts.
void text_flag(Flags& flags, const std::string& name, const std::string& placeholder,
               const std::string& help, std::string& target) {
  flags.value(
      name, placeholder, help, [&target](const auto& text) { target = text; }, Flags::Times::any);
}

// The input or the output, as its flags give it.
struct Side {
  void declare(Flags& flags, const std::string& side) {
    const std::string start = "--" + side;
    text_flag(flags, start + "-bucket", "NAME", "The " + side + " path is a key in this S3 bucket.",
              bucket);
    text_flag(flags, start + "-endpoint", "URL", "The bucket's service, if that is not AWS.",
              endpoint);
    text_flag(flags, start + "-region", "NAME", "The bucket's region.", region);
    flags.flag(start + "-anon", "Send no credentials to the bucket.", anonymous);
  }

  Location location() const {
    Location result = given;
    if (!bucket.empty()) {
      result.url = "s3://" + bucket;
      for (const std::string_view part : split(given.url, '/')) {
        if (!part.empty() && part != ".") result.url += fmt::format("/{}", part);
      }
    }
    // Without a bucket, the tool ignores these.
    const std::string scheme = url_scheme(result.url);
    if (scheme == "s3" && !region.empty()) result.options["region"] = region;
    if (scheme == "s3" || scheme == "gs") {
      result.url = absolute_url(result.url);
      if (!endpoint.empty()) result.options["endpoint"] = endpoint;
      if (anonymous) result.options["anon"] = "true";
    }
    return result;
  }

  Location given = "";
  std::string bucket;
  std::string endpoint;
  std::string region;
  bool anonymous = false;
};

// The library's messages name the flags of copy.
std::string with_resave_flags(std::string message) {
  constexpr auto kFlags = std::to_array<std::pair<std::string_view, std::string_view>>({
      {", or --at to write into it", ""},
      {" --overwrite", " --output-overwrite"},
      {" --chunks", " --output-chunks"},
      {" --shards", " --output-shards"},
  });
  for (const auto& [theirs, ours] : kFlags) {
    if (const std::size_t at = message.rfind(theirs); at != std::string::npos) {
      message.replace(at, theirs.size(), ours);
    }
  }
  return message;
}

class ResaveCommand final : public Command {
 public:
  Help help() const override {
    return {"resave", "Convert to OME-Zarr 0.5, with the flags of ome2024-ngff-challenge resave.",
            R"(Examples:
  headrace resave in.zarr out.zarr --cc-by --rocrate-organism=NCBI:txid9606
  headrace resave in.zarr flat.zarr --cc0 --output-chunks=1,1,1,64,64 --output-shards=1,1,1,512,512

It keeps to 256 MiB unless told otherwise. Run an interrupted conversion again to resume it.)"};
  }

  void declare(Flags& flags) override {
    flags.location("INPUT", "An OME-Zarr image, plate or bioformats2raw series.", input_.given);
    flags.location("OUTPUT", "Where to write it.", output_.given);
    input_.declare(flags, "input");
    output_.declare(flags, "output");
    declare_output(flags);
    declare_crate(flags);
    flags.value(
        "--conversion-notes", "TEXT", "Kept in each image's metadata.",
        [this](const auto& text) { options_.notes = text; }, Flags::Times::any);
    flags.flag("--silent", "Changes nothing: success is always exit status 0.", [] {});
    flags.value("--codec", "NAME[:LEVEL]", "In place of blosc-zstd:5, such as blosc-lz4.",
                [this](const auto& text) { options_.codec = nonempty(text); });
    flags.flag("--verify", "Read the result back and compare it with INPUT.", options_.verify);
    flags.flag("--dry-run", "Print the plan, and write nothing.", dry_run_);
    flags.excludes("--dry-run", "--output-write-details");
    flags.no_sync();
    flags.job();
    flags.storage_option("--src-option", "INPUT", input_.given);
    flags.storage_option("--dst-option", "OUTPUT", output_.given);
  }

  bool run(const Context& context) override {
    if (!skips_crate_ && !crate_.license.empty()) options_.crate = crate_;
    if (!skips_crate_ && !options_.crate && !writes_details_) {
      context.console.log(LogLevel::warning,
                          "no licence is given, so no RO-Crate is written. Add --cc-by, --cc0, "
                          "--rocrate-license or --rocrate-skip.");
    }
    // The tool then ignores them.
    if (options_.details) options_.shards = {};
    try {
      context.stats.write(convert_frugally(context));
    } catch (const Error& error) {
      throw Error(error.kind(), with_resave_flags(error.what()), error.system_code());
    }
    return true;
  }

  std::string interrupted() const override {
    return dry_run_ ? "interrupted" : "interrupted. Run the same command again to resume.";
  }

 private:
  void declare_output(Flags& flags) {
    const auto blocking = [&](const std::string& name, const std::string& help, Blocking& target) {
      flags.value(
          name, "SHAPE", help,
          [&target](const auto& text) { target = Blocking::parse(nonempty(text)); },
          Flags::Times::any);
    };
    blocking("--output-chunks", "For all levels: 1,1,64,64,64. Default: each level's own.",
             options_.chunks);
    blocking("--output-shards", "For all levels: 1,1,512,512,512. Default: whole, unless large.",
             options_.shards);
    flags.flag("--output-write-details", "Only write each level's layout to the JSON file OUTPUT.",
               writes_details_);
    flags.value(
        "--output-read-details", "FILE", "Take each level's layout from such a file.",
        [this](const auto& text) { options_.details = nonempty(text); }, Flags::Times::any);
    flags.excludes("--output-chunks", "--output-write-details");
    flags.excludes("--output-chunks", "--output-read-details");
    flags.excludes("--output-write-details", "--output-read-details");
    flags.flag("--output-script", "Write the groups, and a convert.sh in place of each array.",
               options_.scripts);
    flags.flag("--output-overwrite", "Replace OUTPUT if it is an array or a group.",
               options_.overwrite);
    flags.value(
        "--output-threads", "N", "At most this many threads that compute.",
        [this](const auto& text) {
          most_threads_ = parse_count(text);
          if (most_threads_ == 0) refuse("must be at least 1");
        },
        Flags::Times::any);
  }

  void declare_crate(Flags& flags) {
    flags.flag("--cc-by", "The licence is CC BY 4.0.",
               [this] { crate_.license = "https://creativecommons.org/licenses/by/4.0/"; });
    flags.flag("--cc0", "The licence is CC0 1.0.",
               [this] { crate_.license = "https://creativecommons.org/publicdomain/zero/1.0/"; });
    text_flag(flags, "--rocrate-license", "URL", "Any other licence.", crate_.license);
    flags.excludes("--cc-by", "--cc0");
    flags.excludes("--cc-by", "--rocrate-license");
    flags.excludes("--cc0", "--rocrate-license");
    text_flag(flags, "--rocrate-name", "TEXT", "The dataset's name.", crate_.name);
    text_flag(flags, "--rocrate-description", "TEXT", "Its description.", crate_.description);
    text_flag(flags, "--rocrate-organism", "ID", "Such as NCBI:txid9606.", crate_.organism);
    text_flag(flags, "--rocrate-modality", "ID", "Such as obo:FBbi_00000251.", crate_.modality);
    flags.flag("--rocrate-skip", "Write no RO-Crate.", skips_crate_);
  }

  Stats convert_frugally(const Context& context) const {
    RunOptions run = context.run;
    if (most_threads_ && !run.threads) run.threads = std::min(most_threads_, defaults().threads);
    if (!run.memory && !settings().memory_was_set && settings().memory > kResaveMemory) {
      run.memory = kResaveMemory;
      try {
        return convert(context, run);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::memory) throw;
      }
      run.memory.reset();
      context.console.log(
          LogLevel::warning,
          fmt::format("this needs more than {}, so it takes more. --memory sets a limit.",
                      format_size(kResaveMemory)));
    }
    return convert(context, run);
  }

  Stats convert(const Context& context, const RunOptions& run) const {
    const Location source = input_.location();
    const Location destination = output_.location();
    if (writes_details_) return write_resave_details(source, destination, options_, run);
    if (dry_run_) {
      context.show(plan_resave(source, destination, options_, run));
      return {};
    }
    Stats stats = resave(source, destination, options_, run);
    stats.bottleneck = with_resave_flags(stats.bottleneck);
    if (options_.scripts) {
      context.console.summary("wrote the groups, and a convert.sh for each array");
    } else {
      const char* const verb = options_.verify ? "resaved and verified" : "resaved";
      context.console.summary(copy_summary(verb, context.console.total(), stats), stats);
    }
    return stats;
  }

  Side input_;
  Side output_;
  ResaveOptions options_;
  RoCrate crate_;
  std::optional<int> most_threads_;
  bool skips_crate_ = false;
  bool writes_details_ = false;
  bool dry_run_ = false;
};

}  // namespace

std::unique_ptr<Command> resave_command() { return std::make_unique<ResaveCommand>(); }

}  // namespace headrace::cli
