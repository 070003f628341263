#include "headrace/detail/externally_written_copy.h"

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "copy/job.h"
#include "copy/job_identity.h"
#include "copy/publish_metadata.h"
#include "copy/resolved_target.h"
#include "format/n5/n5.h"
#include "format/new_array.h"
#include "format/node.h"
#include "node/array_state.h"
#include "node/parent_group.h"
#include "runtime/call_reservation.h"
#include "store/open_store.h"

namespace headrace {

struct ExternallyWrittenCopy::State {
  // The caller's processes write the values, as parts would.
  copying::Context make_context(Call& call) const {
    return {spec, destination, open_store(destination), options, copying::WriterCount::many, call};
  }

  WriteIntent intent(copying::Context& context) const {
    WriteIntent result = copying::intent_of(context);
    result.job.objects = std::ssize(spec.files);
    for (const copying::NewArray& array : spec.arrays) {
      result.job.objects += array.metadata->grid.objects_along.product();
    }
    return result;
  }

  Stats finish(Call& call);

  Location destination;
  CopyOptions options;
  copying::CopySpec spec = {};
  Dims order = {};         // Metadata::order of the model, if that is one array.
  std::string owner = {};  // The owner that the constructor wrote into the journal.
  std::unique_ptr<Claim> claim = {};
};

ExternallyWrittenCopy::ExternallyWrittenCopy(const ArrayOrGroup& model, const Location& destination,
                                             const CopyOptions& options, const RunOptions& run)
    : state_(std::make_unique<State>(State{with_absolute_url(destination), options})) {
  if (options.at || options.part || options.verify || !options.select.empty()) {
    fail(ErrorKind::invalid_argument,
         "an unfinished copy takes no offset, part, selection or verification");
  }
  Call call(run);
  const auto source = std::visit([](const auto& node) { return CopySource(node); }, model);
  const copying::ResolvedTarget target(source, destination, options, call);
  state_->options = target.options();
  state_->spec = target.describe();
  if (const auto* array = std::get_if<Array>(&model)) state_->order = array->state().metadata.order;
  copying::Context context = state_->make_context(call);
  Store& store = context.store();
  const JournalName name = JournalName::for_new_array();
  const WriteIntent intent = state_->intent(context);
  require_may_start(store, intent, call);
  context.mark_n5_container();
  // The journal is synced, so that finish() has no reason to distrust it and start again.
  ClaimedDestination(store, intent, /*sync=*/true, call).journal().save(call);
  copying::publish_arrays_early(context);
  state_->claim = store.claim(name.staging, call);
  state_->owner = read_journal(store, name, call).value_or(JournalRecord()).owner;
}

ExternallyWrittenCopy::ExternallyWrittenCopy(ExternallyWrittenCopy&& other) noexcept = default;
ExternallyWrittenCopy& ExternallyWrittenCopy::operator=(ExternallyWrittenCopy&& other) noexcept =
    default;
ExternallyWrittenCopy::~ExternallyWrittenCopy() = default;

std::vector<ExternallyWrittenCopy::PendingArray> ExternallyWrittenCopy::pending_arrays() const {
  std::vector<PendingArray> pending_arrays;
  for (const copying::NewArray& array : state_->spec.arrays) {
    const auto* model = std::get_if<Array>(&array.source);
    if (model == nullptr) continue;
    Location location = state_->destination;
    if (!array.path.empty()) location.url += (location.url.ends_with('/') ? "" : "/") + array.path;
    // Transposing an array renumbers its axes, and keeps the order in which they are stored.
    std::vector<int> axes(state_->order.rank());
    for (int at = 0; at < state_->order.rank(); ++at) {
      axes[model->state().metadata.order[at]] = static_cast<int>(state_->order[at]);
    }
    pending_arrays.push_back(
        {*model, location, metadata_documents(*array.metadata).back().text, axes});
  }
  return pending_arrays;
}

Stats ExternallyWrittenCopy::finish(const RunOptions& run) {
  Call call(run);
  Stats stats;
  CallReservation::run(call, [&] { stats = state_->finish(call); });
  return stats;
}

Stats ExternallyWrittenCopy::State::finish(Call& call) {
  copying::Context context = make_context(call);
  Store& store = context.store();
  JobGroup& jobs = context.jobs();
  const auto found = read_journal(store, JournalName::for_new_array(), call);
  if (!found || found->owner != owner) {
    fail(ErrorKind::changed, "{}: has been finished, removed or taken over meanwhile",
         store.name());
  }
  // The caller has written the first level of each pyramid, and none of the side files.
  copying::TaskList list = {copying::pyramid_tasks(spec, 0),
                            copying::source_tasks(spec, Part()).files};
  context.reserve(list);
  copying::Job rest(context, std::move(list));
  jobs.admit();
  WriteIntent resumed = intent(context);
  resumed.resumable = true;
  claim.reset();
  ClaimedDestination claimed(store, resumed, jobs.limits().sync(), call);
  if (rest.intent().job.objects > 0) rest.write(&claimed.journal());
  copying::publish(context, claimed.journal());
  claimed.complete(nullptr);
  ParentGroup(destination, call)
      .add_member(choose_format(options.layout.format, ""), jobs.limits().sync(), call);
  Stats stats = jobs.monitor().stats();
  stats.axes = spec.axes;
  return stats;
}

void erase_staged(const Location& location, const RunOptions& run) {
  Call call(run);
  const auto parent = parent_of(location);
  HEADRACE_ASSERT(parent && parent->name.starts_with(kStagedPrefix));
  open_store(parent->location)
      ->erase_folder(parent->name, [](std::string_view /*key*/) { return true; }, call);
}

}  // namespace headrace
