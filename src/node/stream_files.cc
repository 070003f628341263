#include "node/stream_files.h"

#include "base/fail.h"
#include "node/listing/folder_contents.h"

namespace headrace {
namespace {

constexpr std::string_view kFrameMetadataFolder = "frame-metadata";

std::string_view last_name_in(std::string_view key) { return key.substr(key.rfind('/') + 1); }

}  // namespace

std::string frame_metadata_key(std::int64_t number) {
  return fmt::format("{}/{:06}.jsonl", kFrameMetadataFolder, number);
}

bool is_frame_metadata_key(std::string_view key) {
  return key.ends_with(".jsonl") &&
         last_name_in(key.substr(0, key.rfind('/'))) == kFrameMetadataFolder;
}

bool is_acquisition_key(std::string_view key) { return last_name_in(key) == kAcquisitionKey; }

std::vector<SideFile> find_stream_files(Store& store, Call& call) {
  std::vector<SideFile> files;
  while (auto file = probe_side_file(store, frame_metadata_key(std::ssize(files)), call)) {
    call.check();
    files.push_back(std::move(*file));
  }
  if (files.empty()) return files;
  if (auto file = probe_side_file(store, kAcquisitionKey, call)) files.push_back(std::move(*file));
  return files;
}

}  // namespace headrace
