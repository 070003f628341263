#include "ops/identity.h"

#include "headrace/text.h"

namespace headrace {
namespace {

[[noreturn]] void fail_source_changed(const std::string& source, Journal* journal) {
  if (journal != nullptr) journal->forget_progress();
  fail(ErrorKind::changed,
       "{}: changed while it was being copied. Copy it again when nothing writes to it.", source);
}

}  // namespace

std::string describe(const Region& region) {
  return format_shape(region.window.start.to_shape()) +
         format_shape(region.window.step.to_shape()) + format_shape(region.count.to_shape());
}

Survey survey_source(const Region& source, std::uint64_t memory_limit, Call& call) {
  const MetadataWatch* const watch = source.metadata->watch.get();
  if (watch != nullptr && !watch->checked_during(call)) source.require_current(call);
  Survey found = survey(source, true, memory_limit, call);
  found.edition = source.edition();
  return found;
}

bool needs_source_log(const Region& source, const Survey& found) {
  return !found.listed && !source.store->traits().immutable;
}

void require_unchanged(const Region& source, const Survey& found, Journal* journal, Call& call) {
  try {
    source.require_current(call);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::changed && journal != nullptr) journal->forget_progress();
    throw;
  }
  if (found.listed && survey(source, true, 0, call).version != found.version)
    fail_source_changed(source.store->name(), journal);
  if (journal != nullptr && source.edition() != found.edition) journal->doubt_source();
}

void require_unchanged(const Intent& intent, Journal* journal) {
  if (!intent.ask_source || journal == nullptr || !journal->doubts_source()) return;
  const SourceLog log = journal->source_log();
  if (intent.ask_source(log.seen) != log.digest) fail_source_changed(intent.job.source, journal);
}

}  // namespace headrace
