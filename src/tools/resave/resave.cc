#include "headrace/resave.h"

#include <algorithm>

#include "copy/driver.h"
#include "engine/job_group.h"
#include "node/overlap.h"
#include "runtime/call_reservation.h"
#include "store/open_store.h"
#include "tools/resave/conversion.h"
#include "tools/resave/crate.h"
#include "tools/resave/details.h"
#include "tools/resave/provenance.h"
#include "tools/resave/script.h"
#include "tools/resave/spelling.h"

namespace headrace {
namespace {

void add_resave_document(CopySpec& spec, NewDocument document) {
  spec.memory += 2 * sizeof(NewDocument) + document.key.size() + document.text.size();
  spec.documents.push_back(std::move(document));
}

Conversion design_resave(const Location& source, const Location& destination,
                         const ResaveOptions& options, Call& call) {
  Conversion conversion = design_conversion(source, open_store(destination)->name(), options, call);
  CopySpec& spec = conversion.spec;
  if (options.crate) {
    if (std::erase_if(spec.files, [](const auto& file) { return file.key == kCrateKey; }) > 0) {
      call.warn(fmt::format("{}: is not copied, since the result gets a new RO-Crate",
                            spec.source_store->name(kCrateKey)));
    }
    add_resave_document(spec, {std::string(kCrateKey), crate_text(*options.crate)});
  }
  if (options.scripts) {
    for (const NewArray& array : std::exchange(spec.arrays, {})) {
      add_resave_document(spec, {array.path + "/convert.sh",
                                 reencode_script(*array.metadata, spell_below(source, array.path),
                                                 spell_below(destination, array.path), call)});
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
  const RunRecord record(source, destination, call);
  Stats stats;
  CallReservation::run(call, [&] {
    Conversion conversion = design_resave(source, destination, options, call);
    if (options.overwrite) require_no_alias(source, destination, call);
    conversion.spec.amend = [&](const NewArray& array, Metadata& metadata) {
      if (conversion.levels.contains(array.path)) record.add_to(array, metadata);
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
    plan = copying::plan(design_resave(source, destination, options, call).spec, destination,
                         open_store(destination), copy_options_of(options), call);
  });
  return plan;
}

Stats write_resave_details(const Location& source, const Location& file,
                           const ResaveOptions& options, const RunOptions& run) {
  Call call(run);
  Conversion conversion = design_conversion(source, open_store(file)->name(), options, call);
  std::vector<NewArray>& arrays = conversion.spec.arrays;
  std::erase_if(arrays, [&](const auto& array) { return !conversion.levels.contains(array.path); });
  write_details(arrays, source, file, options.overwrite, call);
  return JobGroup(call, "resave", "").monitor().stats();
}

}  // namespace headrace
