#include "copy/driver.h"

#include "copy/job.h"
#include "copy/multiprocess_part.h"
#include "copy/part_coordinator.h"
#include "copy/publish_metadata.h"

namespace headrace::copying {
namespace {

WriterCount writer_count(const CopyOptions& options) {
  return options.part ? WriterCount::many : WriterCount::one;
}

void refuse_parts(const Context& context) {
  if (!context.store().traits().needs_metadata_first) return;
  fail(ErrorKind::unsupported, "{}: cannot be written in parts. Leave out part and executor.",
       context.store().name());
}

// Returns all the tasks of a copy that is not in parts, and reserves the memory for them.
TaskList reserve_all_tasks(Context& context) {
  TaskList list = source_tasks(context.spec(), Part());
  std::ranges::move(pyramid_tasks(context.spec()), std::back_inserter(list.tasks));
  context.reserve(list);
  return list;
}

// An append that was planned before another one ended must leave no journal, since a rerun would
// take its offsets from there.
void prepare_append(const CopySpec::AppendSteps& steps, Sink& sink, bool sync, Call& call) {
  try {
    steps.prepare(sink.finished_earlier() > 0, sync, call);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::changed) sink.complete({});
    throw;
  }
}

}  // namespace

Stats run(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
          const CopyOptions& options, Call& call) {
  Context context(spec, destination, std::move(store), options, writer_count(options), call);
  if (options.part) refuse_parts(context);
  if (options.part) return run_part(context, *options.part);

  Job job(context, reserve_all_tasks(context));
  Sink& sink = context.sink();
  sink.prepare(job.intent());
  context.jobs().admit();
  job.require_safe_merges();

  sink.begin(context.jobs().limits().sync());
  if (spec.append) prepare_append(*spec.append, sink, context.jobs().limits().sync(), call);
  if (spec.append && context.store().traits().needs_metadata_first)
    spec.append->grow(context.jobs().limits().sync(), call);
  if (!options.at) publish_arrays_early(context);
  context.mark_n5_container();
  if (call.options().log) call.log(LogLevel::debug, to_string(job.plan(sink.finished_earlier())));
  job.note_resuming(sink.finished_earlier());
  job.write(sink.journal());

  Sink::FinalSteps steps;
  if (options.verify) {
    steps.verify = [&](const auto& locator) { job.verify(sink.journal(), locator); };
  }
  if (spec.append) {
    steps.publish = [&](Journal& journal) {
      journal.check_owner(call);
      spec.append->grow(context.jobs().limits().sync(), call);
    };
  } else if (!options.at) {
    steps.publish = [&](Journal& journal) { publish(context, journal); };
  }
  sink.complete(steps);
  return context.jobs().monitor().stats();
}

Plan plan(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
          const CopyOptions& options, Call& call) {
  Context context(spec, destination, std::move(store), options, writer_count(options), call);
  if (options.part) return plan_part(context, *options.part);

  const Job job(context, reserve_all_tasks(context));
  context.sink().prepare(job.intent());
  return job.plan(context.sink().dry_run());
}

Parts prepare_parts(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
                    const CopyOptions& options, Call& call) {
  Context context(spec, destination, std::move(store), options, WriterCount::many, call);
  refuse_parts(context);
  const Parts parts = choose_parts(spec);
  if (!options.at) PartCoordinator(context, parts.count).prepare();
  return parts;
}

}  // namespace headrace::copying
