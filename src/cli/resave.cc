// headrace resave. It takes the flags of `ome2024-ngff-challenge resave`, "the challenge tool".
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

// The default memory limit. Command lines written for the challenge tool set none, and many of them
// often run concurrently.
constexpr std::uint64_t kResaveMemory = 256 * kMiB;

// As in the challenge tool, a flag may be repeated, and the last value counts.
void text_flag(Flags& flags, const std::string& name, const std::string& placeholder,
               const std::string& help, std::string& target) {
  flags.value(
      name, placeholder, help, [&target](const auto& text) { target = text; },
      Flags::Occurrence::any);
}

// The path and the S3 flags of the input or the output.
struct LocationFlags {
  void declare(Flags& flags, const std::string& side) {
    const std::string start = "--" + side;
    text_flag(flags, start + "-bucket", "NAME", "The " + side + " path is a key in this S3 bucket.",
              bucket);
    text_flag(flags, start + "-endpoint", "URL", "The S3 endpoint, if it is not AWS.", endpoint);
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
    // Without a bucket, the challenge tool ignores these.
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

// The library's messages name the flags of `headrace copy`. This replaces them with resave's.
std::string with_resave_flags(std::string message) {
  constexpr auto kFlags = std::to_array<std::pair<std::string_view, std::string_view>>({
      {", or --at to write into it", ""},
      {" --overwrite", " --output-overwrite"},
      {" --chunks", " --output-chunks"},
      {" --shards", " --output-shards"},
  });
  for (const auto& [copy_flag, resave_flag] : kFlags) {
    if (const std::size_t at = message.rfind(copy_flag); at != std::string::npos) {
      message.replace(at, copy_flag.size(), resave_flag);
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

The default memory limit is 256 MiB. Run an interrupted conversion again to resume it.)"};
  }

  void declare(Flags& flags) override {
    flags.location("INPUT", "An OME-Zarr image, plate or bioformats2raw series.", input_.given);
    flags.location("OUTPUT", "Where to write it.", output_.given);
    input_.declare(flags, "input");
    output_.declare(flags, "output");
    declare_output(flags);
    declare_ro_crate(flags);
    flags.value(
        "--conversion-notes", "TEXT", "Kept in each image's metadata.",
        [this](const auto& text) { options_.notes = text; }, Flags::Occurrence::any);
    flags.flag("--silent", "Changes nothing: success is always exit status 0.", [] {});
    flags.value("--codec", "NAME[:LEVEL]", "The codec, such as blosc-lz4. Default: blosc-zstd:5.",
                [this](const auto& text) { options_.codec = parse_choice(text); });
    flags.flag("--verify", "Read the result back and compare it with INPUT.", options_.verify);
    flags.flag("--dry-run", "Print the plan, and write nothing.", dry_run_);
    flags.excludes("--dry-run", "--output-write-details");
    flags.no_sync();
    flags.job_flags();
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
    // With a details file, the challenge tool ignores --output-shards.
    if (options_.details) options_.shards = {};
    try {
      context.stats.write(convert_with_default_limits(context));
    } catch (const Error& error) {
      throw Error(error.kind(), with_resave_flags(error.what()), error.system_code());
    }
    return true;
  }

  std::string interrupt_message() const override {
    return dry_run_ ? "interrupted" : "interrupted. Run the same command again to resume.";
  }

 private:
  void declare_output(Flags& flags) {
    const auto blocking = [&](const std::string& name, const std::string& help, Blocking& target) {
      flags.value(
          name, "SHAPE", help,
          [&target](const auto& text) { target = Blocking::parse(nonempty(text)); },
          Flags::Occurrence::any);
    };
    blocking("--output-chunks", "The chunk shape: 1,1,64,64,64. Default: each level's own.",
             options_.chunks);
    blocking("--output-shards",
             "The shard shape: 1,1,512,512,512. Default: the whole level, unless it is large.",
             options_.shards);
    flags.flag("--output-write-details", "Only write each level's layout to the JSON file OUTPUT.",
               writes_details_);
    flags.value(
        "--output-read-details", "FILE", "Take each level's layout from such a file.",
        [this](const auto& text) { options_.details = parse_path(text); }, Flags::Occurrence::any);
    flags.excludes("--output-chunks", "--output-write-details");
    flags.excludes("--output-chunks", "--output-read-details");
    flags.excludes("--output-write-details", "--output-read-details");
    flags.flag("--output-script", "Write the groups, and a convert.sh in place of each array.",
               options_.scripts);
    flags.flag("--output-overwrite", "Replace OUTPUT if it is an array or a group.",
               options_.overwrite);
    flags.value(
        "--output-threads", "N", "The maximum number of worker threads.",
        [this](const auto& text) {
          max_threads_ = parse_count(text);
          if (max_threads_ == 0) usage_error("must be at least 1");
        },
        Flags::Occurrence::any);
  }

  void declare_ro_crate(Flags& flags) {
    flags.flag("--cc-by", "The licence is CC BY 4.0.",
               [this] { crate_.license = "https://creativecommons.org/licenses/by/4.0/"; });
    flags.flag("--cc0", "The licence is CC0 1.0.",
               [this] { crate_.license = "https://creativecommons.org/publicdomain/zero/1.0/"; });
    text_flag(flags, "--rocrate-license", "URL", "Any other licence.", crate_.license);
    flags.excludes("--cc-by", "--cc0");
    flags.excludes("--cc-by", "--rocrate-license");
    flags.excludes("--cc0", "--rocrate-license");
    text_flag(flags, "--rocrate-name", "TEXT", "The dataset's name.", crate_.name);
    text_flag(flags, "--rocrate-description", "TEXT", "The dataset's description.",
              crate_.description);
    text_flag(flags, "--rocrate-organism", "ID", "The organism, such as NCBI:txid9606.",
              crate_.organism);
    text_flag(flags, "--rocrate-modality", "ID", "The imaging modality, such as obo:FBbi_00000251.",
              crate_.modality);
    flags.flag("--rocrate-skip", "Write no RO-Crate.", skips_crate_);
  }

  // If the user has set no memory limit, this tries kResaveMemory first, and falls back to the
  // usual default if the job does not fit.
  Stats convert_with_default_limits(const Context& context) const {
    RunOptions run = context.run;
    if (max_threads_ && !run.threads) run.threads = std::min(max_threads_, defaults().threads);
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
      context.print_plan(plan_resave(source, destination, options_, run));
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

  LocationFlags input_;
  LocationFlags output_;
  ResaveOptions options_;
  RoCrate crate_;
  std::optional<int> max_threads_;
  bool skips_crate_ = false;
  bool writes_details_ = false;
  bool dry_run_ = false;
};

}  // namespace

std::unique_ptr<Command> resave_command() { return std::make_unique<ResaveCommand>(); }

}  // namespace headrace::cli
