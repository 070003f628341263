// resave converts OME-Zarr to version 0.5 as `ome2024-ngff-challenge resave` does, which this
// folder calls the challenge tool. It is an ordinary copy with that tool's layouts and metadata.
#include "headrace/resave.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "copy/driver.h"
#include "engine/job_group.h"
#include "node/open.h"
#include "node/overlap.h"
#include "runtime/call_reservation.h"
#include "store/open_store.h"
#include "tools/resave/conversion.h"
#include "tools/resave/details_file.h"
#include "tools/resave/provenance.h"
#include "tools/resave/ro_crate.h"

namespace headrace {
namespace {

std::string shell_quote(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(text);
  }
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + '\'';
}

// Quotes a path, and keeps it from being read as a flag.
std::string shell_operand(const std::string& path) {
  return shell_quote(path.starts_with('-') ? "./" + path : path);
}

std::string dimension_names_flag(const DimensionNames& dims, const Call& call) {
  if (dims.empty()) return {};
  std::vector<std::string> names;
  for (const auto& name : dims) {
    if (!name || name->find_first_of(std::string_view(",\0", 2)) != std::string::npos) {
      call.warn("the scripts leave out dimension names that a list with commas cannot hold");
      return {};
    }
    names.push_back(*name);
  }
  const std::string list = fmt::format("{}", fmt::join(names, ","));
  return fmt::format(" --dimension-names{}{}", list.starts_with('-') ? '=' : ' ',
                     shell_quote(list));
}

// Returns a zarrs_reencode command that converts the array at `from` into one at `to`, with the
// layout of `target`.
std::string reencode_script(const Metadata& target, const std::string& from, const std::string& to,
                            const Call& call) {
  std::string script = "zarrs_reencode";
  if (const Shape chunks = target.grid.chunks.to_shape(); !chunks.empty()) {
    script += fmt::format(" --chunk-shape {}", fmt::join(chunks, ","));
  }
  if (const auto shards = target.shards()) {
    script += fmt::format(" --shard-shape {}", fmt::join(*shards, ","));
  }
  return fmt::format("{}{} --validate {} {}\n", script, dimension_names_flag(target.dims, call),
                     shell_operand(from), shell_operand(to));
}

void add_resave_document(copying::CopySpec& spec, NewDocument document) {
  spec.memory += 2 * sizeof(NewDocument) + document.key.size() + document.text.size();
  spec.documents.push_back(std::move(document));
}

// Adds the RO-Crate to the conversion, and replaces its arrays with scripts if those are asked for.
Conversion describe_resave(const Location& source, const Location& destination,
                           const ResaveOptions& options, Call& call) {
  Conversion conversion =
      describe_conversion(source, open_store(destination)->name(), options, call);
  copying::CopySpec& spec = conversion.spec;
  if (options.crate) {
    if (std::erase_if(spec.files, [](const auto& file) { return file.key == kRoCrateKey; }) > 0) {
      call.warn(fmt::format("{}: is not copied, since the result gets a new RO-Crate",
                            spec.source_store->name(kRoCrateKey)));
    }
    add_resave_document(spec, {std::string(kRoCrateKey), ro_crate_json(*options.crate)});
  }
  if (options.scripts) {
    for (const copying::NewArray& array : std::exchange(spec.arrays, {})) {
      add_resave_document(spec,
                          {array.path + "/convert.sh",
                           reencode_script(*array.metadata, member_location(source, array.path),
                                           member_location(destination, array.path), call)});
    }
  }
  return conversion;
}

CopyOptions copy_options_of(const ResaveOptions& options) {
  return {.overwrite = options.overwrite, .verify = options.verify};
}

}  // namespace

Stats resave(const Location& source, const Location& destination, const ResaveOptions& options,
             const RunOptions& run) {
  Call call(run);
  const ChallengeStats challenge_stats(source, destination, call);
  Stats stats;
  CallReservation::run(call, [&] {
    Conversion conversion = describe_resave(source, destination, options, call);
    if (options.overwrite)
      require_no_alias(open_any(source, Array::Mode::read, call), destination, call);
    conversion.spec.amend_metadata = [&](const copying::NewArray& array, Metadata& metadata) {
      if (conversion.levels.contains(array.path)) challenge_stats.add_to(array, metadata);
    };
    stats = copying::run(conversion.spec, destination, open_store(destination),
                         copy_options_of(options), call);
  });
  return stats;
}

Plan plan_resave(const Location& source, const Location& destination, const ResaveOptions& options,
                 const RunOptions& run) {
  Call call(run);
  Plan plan;
  CallReservation::run(call, [&] {
    plan = copying::plan(describe_resave(source, destination, options, call).spec, destination,
                         open_store(destination), copy_options_of(options), call);
  });
  return plan;
}

Stats write_resave_details(const Location& source, const Location& file,
                           const ResaveOptions& options, const RunOptions& run) {
  Call call(run);
  Conversion conversion = describe_conversion(source, open_store(file)->name(), options, call);
  std::vector<copying::NewArray>& arrays = conversion.spec.arrays;
  std::erase_if(arrays, [&](const auto& array) { return !conversion.levels.contains(array.path); });
  write_details(arrays, source, file, options.overwrite, call);
  return JobGroup(call, "resave", "").monitor().stats();
}

}  // namespace headrace
