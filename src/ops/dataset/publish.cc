#include "ops/dataset/publish.h"

#include "base/at_once.h"
#include "format/node.h"

namespace headrace {
namespace {

std::vector<NewDocument> documents_of(const NewArray& array, const Metadata& metadata) {
  std::vector<NewDocument> documents = metadata_documents(metadata);
  for (NewDocument& document : documents) {
    if (!array.path.empty()) document.key = array.path + '/' + document.key;
  }
  return documents;
}

}  // namespace

void publish(const Site& site, Journal& journal, const Amend& amend) {
  const Blueprint& blueprint = site.blueprint;
  Ration& ration = site.ration;
  Call& call = ration.call();
  const DraftOptions options = {
      .staging = journal.staging(), .durable = ration.sync(), .uncontended = true};
  Committer committer(site.store, ration.sync(), ration.backlog(), nullptr, call);
  const auto add = [&](const NewDocument& document) {
    std::unique_ptr<Draft> draft = site.store.draft(document.key, options, call);
    draft->write(0, as_bytes(document.text));
    draft->seal();
    committer.add({.key = document.key, .draft = std::move(draft), .counts = false});
  };
  const auto stage = [&](std::size_t count, FunctionRef<void(std::size_t)> task) {
    if (count == 0) return;
    for_each_at_once(count, ration.width(), call, task);
    committer.finish();
  };

  journal.check_owner(call);
  // An array's other documents come before the one that makes it appear.
  std::vector<std::optional<NewDocument>> deferred(blueprint.arrays.size());
  stage(deferred.size(), [&](std::size_t index) {
    const NewArray& array = blueprint.arrays[index];
    Metadata metadata = *array.metadata;
    if (amend) amend(array, metadata);
    std::vector<NewDocument> documents = documents_of(array, metadata);
    if (documents.size() > 1) {
      deferred[index] = std::move(documents.back());
      documents.pop_back();
    }
    std::ranges::for_each(documents, add);
  });
  std::erase(deferred, std::nullopt);
  stage(deferred.size(), [&](std::size_t index) { add(deferred[index].value_or(NewDocument())); });
  stage(blueprint.documents.size(), [&](std::size_t index) { add(blueprint.documents[index]); });
  for (const NewDocument& document : blueprint.last_documents) {
    stage(1, [&](std::size_t /*index*/) { add(document); });
  }
}

bool is_published(const Site& site, const std::vector<Lot>& lots) {
  const auto is_there = [&](const NewDocument& document) {
    return read_document(site.store, document.key, site.ration.call()).text == document.text;
  };
  const auto has = [&](std::size_t index) {
    const NewArray& array = site.blueprint.arrays[index];
    return std::ranges::all_of(documents_of(array, *array.metadata), is_there);
  };
  return std::ranges::all_of(site.blueprint.last_documents, is_there) &&
         (site.blueprint.arrays.empty() || has(0)) && std::ranges::all_of(lots, has, &Lot::array);
}

}  // namespace headrace
