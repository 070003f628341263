#include "copy/publish_metadata.h"

#include "copy/display_windows.h"
#include "format/node.h"
#include "runtime/parallel_for.h"

namespace headrace::copying {
namespace {

// Returns the array's documents, with keys that are relative to the destination's root.
std::vector<NewDocument> documents_of(const NewArray& array, const Metadata& metadata) {
  std::vector<NewDocument> documents = metadata_documents(metadata);
  for (NewDocument& document : documents) {
    if (!array.path.empty()) document.key = array.path + '/' + document.key;
  }
  return documents;
}

std::vector<NewDocument> amended_documents(const CopySpec& spec, const NewArray& array) {
  if (!spec.amend_metadata) return documents_of(array, *array.metadata);
  Metadata metadata = *array.metadata;
  spec.amend_metadata(array, metadata);
  return documents_of(array, metadata);
}

}  // namespace

void publish(Context& context, Journal& journal) {
  const CopySpec& spec = context.spec();
  const JobGroup& jobs = context.jobs();
  Call& call = context.call();
  const DraftOptions options = {.staging = journal.staging(),
                                .durable = jobs.limits().sync(),
                                .keep_cached = true,
                                .uncontended = true};
  // A copy that is one task has reserved no backlog, so it commits its documents one at a time.
  Committer committer(context.store(), jobs.limits().sync(), std::max(jobs.sharing().backlog, 1),
                      nullptr, call);
  const auto add = [&](const NewDocument& document) {
    std::unique_ptr<Draft> draft = context.store().draft(document.key, options, call);
    draft->write(0, as_bytes(document.text));
    draft->seal();
    committer.add({.key = document.key, .draft = std::move(draft), .counts = false});
  };
  const auto stage = [&](std::size_t count, FunctionRef<void(std::size_t)> step) {
    if (count == 0) return;
    parallel_for(count, jobs.sharing().width, call, step);
    committer.finish();
  };

  const DisplayWindows windows(context);
  journal.check_owner(call);
  std::vector<std::optional<NewDocument>> deferred(spec.arrays.size());
  stage(spec.arrays.size(), [&](std::size_t index) {
    std::vector<NewDocument> documents = amended_documents(spec, spec.arrays[index]);
    if (documents.size() > 1) {
      deferred[index] = std::move(documents.back());
      documents.pop_back();
    }
    std::ranges::for_each(documents, add);
  });
  std::erase(deferred, std::nullopt);
  stage(deferred.size(), [&](std::size_t index) { add(deferred[index].value_or(NewDocument())); });
  stage(spec.documents.size(),
        [&](std::size_t index) { add(windows.completed(spec.documents[index])); });
  for (const NewDocument& document : spec.last_documents) {
    stage(1, [&](std::size_t /*index*/) { add(windows.completed(document)); });
  }
  if (spec.after_publish) spec.after_publish(jobs.limits().sync(), call);
}

void publish_arrays_early(Context& context) {
  if (!context.store().traits().needs_metadata_first) return;
  for (const NewArray& array : context.spec().arrays) {
    for (const NewDocument& document : documents_of(array, *array.metadata)) {
      static_cast<void>(write_document(context.store(), document.key, document.text,
                                       Expect::anything(), {}, context.call()));
    }
  }
}

bool is_published(const Context& context, const std::vector<Task>& tasks) {
  const CopySpec& spec = context.spec();
  const auto is_stored = [&](const NewDocument& document) {
    const std::string text = read_document(context.store(), document.key, context.call()).text;
    return text == document.text ||
           without_windows({document.key, text}) == without_windows(document);
  };
  const auto has_array = [&](std::size_t index) {
    const NewArray& array = spec.arrays[index];
    return std::ranges::all_of(documents_of(array, *array.metadata), is_stored);
  };
  // The first array counts too, since a part may have no task at all.
  return std::ranges::all_of(spec.last_documents, is_stored) &&
         (spec.arrays.empty() || has_array(0)) &&
         std::ranges::all_of(tasks, has_array, &Task::array);
}

}  // namespace headrace::copying
