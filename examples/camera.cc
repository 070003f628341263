// Records a simulated camera: camera DST [FRAMES [SIDE]]
//
// Run it again, after its end or after a kill, and it goes on where the array ends.
#include <headrace/headrace.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr std::chrono::milliseconds kExposure(10);

// A drifting pattern.
void expose(std::vector<std::uint16_t>& buffer, std::int64_t number, std::int64_t side) {
  for (std::int64_t y = 0; y < side; ++y) {
    for (std::int64_t x = 0; x < side; ++x) {
      buffer[y * side + x] = static_cast<std::uint16_t>(100 + (((x + number) ^ y) & 255));
    }
  }
}

void record(const std::string& destination, std::int64_t count, std::int64_t side) {
  const auto type = headrace::DataType::parse("uint16");
  headrace::RunOptions run;
  run.memory = headrace::parse_size("1GiB");
  headrace::Stream stream(
      destination,
      {.frame_shape = headrace::Shape{side, side},
       .type = type,
       .layout = {.chunks = headrace::Shape{32, 256, 256}, .codec = "blosc-lz4"},
       .append = true},
      run);

  // Like a real driver, it fills one buffer over and over.
  std::vector<std::uint16_t> buffer(side * side);
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < count; ++i) {
    expose(buffer, stream.frames(), side);
    std::this_thread::sleep_until(start + i * kExposure);
    stream.append({buffer.data(), type, {side, side}});
    if (stream.frames() % 512 == 0) stream.flush();
  }
  stream.close();

  const headrace::StreamStats stats = stream.stats();
  std::cout << stats.frames << " frames at " << stats.frames_per_second << "/s; longest stall "
            << stats.longest_stall << " s\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2 || argc > 4) {
    std::cerr << "usage: camera DST [FRAMES [SIDE]]\n";
    return 2;
  }
  try {
    record(argv[1], argc > 2 ? std::stoll(argv[2]) : 1024, argc > 3 ? std::stoll(argv[3]) : 2048);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
