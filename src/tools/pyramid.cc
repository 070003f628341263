// Replaces the coarser levels of stored OME-Zarr images, with the parts of the copy driver.
//
// The steps are these, and with sync on each is durable before the next begins:
//
// 1. The journal is stored. It names the folders of all old and new levels.
// 2. Each image stops listing its old levels.
// 3. Those folders are erased, unless the journal has progress that is still valid.
// 4. The new levels are written, and then their metadata.
// 5. Each image lists them, and the journal is removed.
//
// So an image lists only complete levels, and a rerun knows which unlisted folders are the job's.
// Images lose their levels before their label images do, and gain them after, since a label image
// must have at least its image's levels. Consolidated metadata follows each step.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "copy/job.h"
#include "copy/publish_metadata.h"
#include "dataset/image/labelled_image.h"
#include "dataset/image/pyramid_in_place.h"
#include "dataset/ome/ome_parent.h"
#include "engine/source/object_listing.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "headrace/copy.h"
#include "node/consolidation.h"
#include "node/open.h"
#include "node/parent_group.h"
#include "runtime/call_reservation.h"
#include "runtime/parallel_for.h"
#include "store/change_counter.h"
#include "store/open_store.h"
#include "store/prefix_store.h"
#include "stream/checkpoint.h"

namespace headrace {
namespace {

using copying::CopySpec;
using copying::NewArray;
using Listed = PyramidUpdate::Listed;
using GroupRole = GroupModel::Role;

Group open_for_new_levels(const Location& location, Call& call) {
  const ArrayOrGroup node = open_any(location, Array::Mode::read, call);
  const auto* const group = std::get_if<Group>(&node);
  const Store& store = *std::visit([](const auto& found) { return found.state().store; }, node);
  if (group == nullptr) {
    if (const auto image = find_enclosing_image(std::get<Array>(node), call)) {
      fail(ErrorKind::invalid_argument, "{}: is one level of an image. Name the image, {}.",
           store.name(), open_store(image->location)->name());
    }
  } else if (const Format format = group->state().metadata.format;
             !store.read_only() && (format == Format::zarr2 || format == Format::zarr3)) {
    return std::get<Group>(open_any(location, Array::Mode::read_write, call));
  }
  fail(
      ErrorKind::invalid_argument,
      "{0}: is {1}, so it cannot get levels in place. Make a new image of it: {2}", store.name(),
      group != nullptr ? "no Zarr group that can be written" : "an array and not an OME-Zarr image",
      call.options().command_line
          ? fmt::format("headrace copy {} image.ome.zarr --pyramid auto", store.name())
          : R"(copy it with pyramid="auto".)");
}

PyramidUpdate plan_pyramid_update(const Group& root, std::optional<int> levels, Call& call) {
  refuse_unfinished_pyramid_above(root.location(), call);
  const auto image = find_labelled_image(root.location(), /*nested=*/true, call);
  if (!image) return {root, levels, /*is_label=*/false, call};
  const auto count = static_cast<int>(image->levels.size());
  if (levels.value_or(count) != count) {
    fail(ErrorKind::invalid_argument,
         "{}: must have as many levels as its image, which has {}. To change both, name the image, "
         "{}.",
         root.state().store->name(), count, open_store(image->location)->name());
  }
  return {root, count, /*is_label=*/true, call};
}

void refuse_open_streams(const PyramidUpdate& update, Store& root, Call& call) {
  std::vector<std::string> images;
  for (const auto& [path, array] : update.dataset().arrays) {
    if (array.role != ArrayModel::Role::other) images.push_back(path);
  }
  for_each_request(images.size(), root, call, [&](std::size_t at) {
    const Array& array = std::get<Array>(update.dataset().arrays.at(images[at]).source);
    if (!streaming::read_stream_record(*array.state().store, call)) return;
    fail(ErrorKind::unfinished,
         "{0}: a stream is writing here. Wait until it is closed. If it was killed, close it with "
         "`headrace stream {0} --append` and no input.",
         root.name(parent_path(images[at])));
  });
}

CopySpec spec_of_new_levels(const PyramidUpdate& update, Call& call) {
  DatasetModel added = update.additions();
  CopySpec spec = {.memory = update.memory()};
  copying::complete_spec(spec, added, {}, {}, call);
  // Readers of early versions expect all levels to have their chunks' keys in one form.
  char separator = '/';
  for (NewArray& array : spec.arrays) {
    if (const auto* full = std::get_if<Array>(&array.source)) {
      separator = full->state().metadata.keys.separator;
    } else if (array.metadata->keys.separator != separator) {
      auto metadata = std::make_shared<Metadata>(*array.metadata);
      metadata->keys.separator = separator;
      array.metadata = std::move(metadata);
    }
  }
  return spec;
}

class PyramidJob {
 public:
  PyramidJob(const Group& root, std::optional<int> levels, Call& call)
      : location_(root.location()),
        store_(root.state().store),
        update_(plan_pyramid_update(root, levels, call)),
        spec_(spec_of_new_levels(update_, call)),
        context_(spec_, location_, store_, options_, copying::WriterCount::one, call),
        call_(call) {}

  Stats run() {
    refuse_open_streams(update_, *store_, call_);
    copying::Job job(context_, reserve_tasks());
    const WriteIntent intent = intent_of(job);
    context_.jobs().admit();

    const bool is_first_run = !read_journal(*store_, intent.journal_name(), call_);
    ClaimedDestination claimed(*store_, intent, sync(), call_);
    Journal& journal = claimed.journal();
    try {
      refuse_overlapping_jobs();
    } catch (const Error&) {
      if (is_first_run) claimed.complete(nullptr);
      throw;
    }
    for (const GroupRole role : {GroupRole::image, GroupRole::label}) {
      list_levels(role, Listed::without_new_levels, journal);
    }
    if (claimed.finished_earlier() == 0) erase_levels(claimed, intent);
    job.note_resuming(claimed.finished_earlier());
    job.write(&journal);
    const Stats stats = publish_levels(journal);
    claimed.complete(nullptr);
    return stats;
  }

 private:
  bool sync() { return context_.jobs().limits().sync(); }
  DraftOptions drafts(const Journal& journal) {
    return {.staging = journal.staging(), .durable = sync()};
  }
  Format format() const { return update_.dataset().format; }

  copying::TaskList reserve_tasks() {
    copying::TaskList list = {copying::pyramid_tasks(spec_, 0)};
    // In round zero the full resolution is the job's source, so a change to it is noticed.
    for (copying::Task& task : list.tasks) --task.round;
    context_.reserve(list);
    return list;
  }

  // Every such job has the same journal. It resumes if the last one was to write the same, and
  // otherwise starts again.
  WriteIntent intent_of(const copying::Job& job) const {
    WriteIntent intent = job.intent();
    intent.creates = false;
    intent.overwrite = true;
    // Whoever has listed levels since the last run may also have written to their folders.
    intent.resumable = !update_.lists_old_levels();
    intent.job.target_version = identity_of(intent.job.job + intent.job.target_version);
    intent.job.job = kPyramidJob;
    intent.job.source = "the full resolution (headrace pyramid)";
    intent.job.folders = update_.folders();
    intent.for_each_array = [all = intent.for_each_array, this](auto visit) {
      all([&](const Metadata& array) {
        if (update_.new_levels().contains(member_path("", array.keys.folder))) visit(array);
      });
    };
    return intent;
  }

  // Jobs on a plate and on one of its images have different journals. Each looks for the other's
  // after storing its own, so at most one goes on.
  void refuse_overlapping_jobs() {
    refuse_unfinished_pyramid_above(location_, call_);
    std::set<std::string> below;
    for (const auto& [path, group] : update_.dataset().groups) {
      if (group.role == GroupRole::other) continue;
      for (std::string above = path; !above.empty(); above = parent_path(above))
        below.insert(above);
    }
    const std::vector<std::string> paths(below.begin(), below.end());
    for_each_request(paths.size(), *store_, call_, [&](std::size_t at) {
      refuse_unfinished_pyramid(*store_below(store_, paths[at]), call_);
    });
  }

  void list_levels(GroupRole role, Listed listed, Journal& journal) {
    std::vector<std::string> images;
    for (const auto& [path, group] : update_.dataset().groups) {
      if (group.role == role) images.push_back(path);
    }
    if (images.empty()) return;
    const ScopedChange changing;
    const bool zarr2 = format() == Format::zarr2;
    journal.check_owner(call_);
    parallel_for(images.size(), context_.jobs().sharing().width, call_, [&](std::size_t at) {
      const std::string key = join_path(images[at], zarr2 ? kZarr2Attributes : kZarr3Node);
      const auto rewrite = [&](const Document& old) {
        Json document = with_document_context(*store_, key, [&] { return parse_json(old.text); });
        update_.list_levels(images[at], listed, zarr2 ? document : document["attributes"]);
        return document_text(document, NonFinite::bare);
      };
      update_document(*store_, key, rewrite, drafts(journal), call_);
    });
    refresh_consolidated(location_, images, format(), drafts(journal), call_);
  }

  void erase_levels(ClaimedDestination& claimed, const WriteIntent& intent) {
    const Journal& journal = claimed.journal();
    std::set<std::string> erased;
    for (const std::string& level : journal.folders()) {
      // The group of a level such as "scale1/image" goes too, if it has nothing else.
      for (const std::string& folder : {level, parent_path(level)}) {
        if (update_.may_erase(folder)) erased.insert(folder);
      }
    }
    std::vector<std::string> outermost;
    std::ranges::copy_if(erased, std::back_inserter(outermost),
                         [&](const auto& folder) { return !erased.contains(parent_path(folder)); });
    claimed.erase(outermost, intent);
    refresh_consolidated(location_, {erased.begin(), erased.end()}, format(), drafts(journal),
                         call_);
  }

  Stats publish_levels(Journal& journal) {
    std::erase_if(spec_.arrays, [](const NewArray& array) {
      return std::holds_alternative<Array>(array.source);
    });
    copying::publish(context_, journal);
    std::set<std::string> added = update_.new_levels();
    for (const NewDocument& document : spec_.documents) added.insert(parent_path(document.key));
    refresh_consolidated(location_, {added.begin(), added.end()}, format(), drafts(journal), call_);
    for (const GroupRole role : {GroupRole::label, GroupRole::image}) {
      list_levels(role, Listed::with_new_levels, journal);
    }
    return context_.jobs().monitor().stats();
  }

  const Location location_;
  const std::shared_ptr<Store> store_;
  const CopyOptions options_;
  const PyramidUpdate update_;
  CopySpec spec_;
  copying::Context context_;
  Call& call_;
};

}  // namespace

Stats pyramid(const Location& image, std::optional<int> levels, const RunOptions& run) {
  Call call(run);
  Stats stats;
  CallReservation::run(
      call, [&] { stats = PyramidJob(open_for_new_levels(image, call), levels, call).run(); });
  return stats;
}

}  // namespace headrace
