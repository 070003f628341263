#include "engine/journal/journal_record.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/fingerprint.h"
#include "base/json.h"
#include "base/strings.h"
#include "format/document.h"
#include "format/zarr/zarr_json.h"

namespace headrace {
namespace {

constexpr const char* kVersionKey = "headrace_journal";

// One string, because a JSON list of many runs would take ten times the memory to parse.
std::string runs_to_text(const IdSet& set) {
  std::string text;
  for (const auto& [start, end] : set.runs())
    text += fmt::format("{}{}:{}", text.empty() ? "" : " ", start, end);
  return text;
}

IdSet parse_runs(const std::string& text, std::int64_t objects) {
  IdSet set;
  if (text.empty()) return set;
  std::int64_t last_end = -1;
  for (const std::string_view run : split(text, ' ')) {
    const auto bounds = split(run, ':');
    const std::int64_t start = parse_integer(bounds.front()).value_or(-1);
    const std::int64_t end = parse_integer(bounds.back()).value_or(-1);
    if (start <= last_end || end <= start || end > objects) fail(ErrorKind::damaged, "bad run");
    set.append(start, end);
    last_end = end;
  }
  return set;
}

std::uint64_t parse_digest(const std::string& text) {
  std::uint64_t digest = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), digest, 16).ec != std::errc())
    fail(ErrorKind::damaged, "bad digest");
  return digest;
}

JournalRecord record_from_json(const Json& json) {
  const auto text = [&](const char* key) { return as_string(member(json, key), key); };
  JournalRecord record = {.job = text("job"),
                          .source_version = text("source_version"),
                          .target_version = text("target_version"),
                          .source = text("source"),
                          .clearing = member(json, "clearing") == true,
                          .objects = as_integer(member(json, "objects"), "objects"),
                          .finished = as_integer(member(json, "finished"), "finished"),
                          .stored = as_integer(member(json, "stored"), "stored"),
                          .owner = text("owner")};
  record.done = parse_runs(text("done"), record.objects);
  if (const Json* at = find_member(json, "at")) record.at = parse_extents(*at, "at");
  if (find_member(json, "unsynced_boot") != nullptr) record.unsynced_boot = text("unsynced_boot");
  record.version = member(json, kVersionKey) == 1 ? 1 : JournalRecord::kVersion;
  record.source_log.reliable = find_member(json, "seen") != nullptr;
  if (record.source_log.reliable) {
    record.source_log.seen = parse_runs(text("seen"), INT64_MAX);
    record.source_log.digest = parse_digest(text("seen_digest"));
  }
  if (find_member(json, "source_digest") != nullptr)
    record.source_digest = parse_digest(text("source_digest"));
  if (const Json* folders = find_member(json, "folders")) {
    for (const Json& folder : *folders) record.folders.insert(as_string(folder, "folders"));
  }
  return record;
}

}  // namespace

std::string identity_of(std::string_view text) { return fmt::format("{:016x}", fingerprint(text)); }

std::string describe_progress(std::uint64_t finished, std::uint64_t objects) {
  return objects == 0 ? "progress unknown" : fmt::format("{} of {} objects", finished, objects);
}

std::string to_text(const JournalRecord& record) {
  Json json = {{kVersionKey, record.version},
               {"source", record.source},
               {"at", record.at ? Json(*record.at) : Json()},
               {"objects", record.objects},
               {"finished", record.finished},
               {"stored", record.stored},
               {"job", record.job},
               {"source_version", record.source_version},
               {"target_version", record.target_version},
               {"owner", record.owner},
               {"clearing", record.clearing},
               {"unsynced_boot", record.unsynced_boot ? Json(*record.unsynced_boot) : Json()},
               {"done", runs_to_text(record.done)}};
  if (const SourceVersionLog& log = record.source_log; log.reliable) {
    json["seen"] = runs_to_text(log.seen);
    json["seen_digest"] = fmt::format("{:016x}", log.digest);
  }
  if (record.source_digest) json["source_digest"] = fmt::format("{:016x}", *record.source_digest);
  if (!record.folders.empty()) json["folders"] = record.folders;
  return dump_json(json, 2) + "\n";
}

JournalRecord parse_journal(std::string_view text, const std::string& name) {
  try {
    const Json json = parse_json(text);
    if (as_integer(member(json, kVersionKey), kVersionKey) > JournalRecord::kVersion) {
      fail(ErrorKind::unsupported, "{}: was written by a later headrace. Upgrade to go on.", name);
    }
    return record_from_json(json);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
    return {.source = "an unknown source"};
  }
}

std::optional<JournalRecord> read_journal(Store& store, const JournalName& name, Call& call) {
  const Document document = read_unless_removed(store, name.key(), call);
  if (!document) return std::nullopt;
  return parse_journal(document.text, store.name(name.key()));
}

std::vector<FoundJournal> find_journals(Store& store, Call& call) {
  constexpr std::string_view kEnding = ".json";
  std::vector<JournalName> names;
  const auto note = [&](const Entry& entry) {
    if (!entry.is_folder && entry.key.ends_with(kEnding)) {
      names.push_back({std::string(entry.key.substr(0, entry.key.size() - kEnding.size()))});
    }
    return true;
  };
  const std::string prefix = JournalName::for_job("").staging;
  const bool listed = store.list({.prefix = prefix, .recursive = false}, note, call);
  const JournalName creation = JournalName::for_new_array();
  if ((!listed || !store.traits().lists_consistently) &&
      std::ranges::count(names, creation.staging, &JournalName::staging) == 0) {
    names.push_back(creation);
  }
  std::vector<FoundJournal> found;
  for (const JournalName& name : names) {
    try {
      if (auto record = read_journal(store, name, call))
        found.push_back({name.key(), std::move(*record)});
    } catch (const Error& error) {
      // A bucket that hides its keys also denies those that it does not have.
      if (listed || error.kind() != ErrorKind::permission) throw;
    }
  }
  return found;
}

}  // namespace headrace
