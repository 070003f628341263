// What a stream leaves behind: its acquisition, its frame metadata and its record, beside a plate's
// first image. The stream is then continued.
#include "headrace/stream.h"

#include "harness.h"

void headrace::fuzz::run(std::string_view input) {
  const RunOptions limits = {{.memory = 16 << 20, .threads = 1, .sync = false}};
  const std::string root = std::string(kRoot) + "a";
  const StreamSpec plate = {.frame_shape = Shape{2, 2},
                            .type = DataType::parse("uint8"),
                            .inner_shape = {2, 2},
                            .dims = {"tcpyx"},
                            .positions = {{"A/1"}, {"A/2"}}};
  Stream(root, plate, limits).close();
  put("a/headrace-acquisition.json", take_part(input));
  put("a/frame-metadata/000000.jsonl", take_part(input));
  if (!input.empty()) put("a/A/1/0/0/.headrace-stream/record.json", input);
  attempt([&] { frame_metadata(root, limits); });
  attempt([&] { Stream(root, {.append = true}, limits).skip(1); });
}
