#include "harness.h"

#include <memory_resource>

#include "base/dims.h"
#include "format/document.h"
#include "headrace/headrace.h"
#include "store/open_store.h"

namespace headrace::fuzz {
namespace {

// The most that one corner of an array holds. Small reads keep each run fast.
constexpr std::int64_t kMaxBytes = 64 * kKiB;

// The small memory limit rejects huge chunks, and the deadline ends walks over huge grids.
RunOptions limits() {
  RunOptions options = {{.memory = 16 * kMiB, .threads = 1, .sync = false}};
  options.interrupted = [end = Clock::now() + std::chrono::milliseconds(500)] {
    return Clock::now() > end;
  };
  return options;
}

Selection corner_of(const Array& array, bool far) {
  const Shape shape = array.shape();
  Selection corner(shape.size());
  std::int64_t values_left = kMaxBytes / static_cast<std::int64_t>(array.type().size);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t count = std::clamp<std::int64_t>(values_left, 1, 24);
    corner[axis] = far ? Slice{-count, std::nullopt, 2} : Slice{0, count};
    values_left /= std::clamp<std::int64_t>(shape[axis], 1, count);
  }
  return corner;
}

void read_corner(const Array& array, const Selection& corner) {
  const Shape shape = array.selected_shape(corner);
  std::vector<std::byte> values(Dims(shape).product() * array.type().size);
  std::pmr::monotonic_buffer_resource characters;
  array.read(
      corner,
      {.data = values.data(), .type = array.type(), .shape = shape, .characters = &characters},
      limits());
}

}  // namespace

void attempt(FunctionRef<void()> parse) {
  try {
    parse();
  } catch (const Error& error) {
    HEADRACE_ASSERT(*error.what() != '\0');
  }
}

std::string_view take_part(std::string_view& input) {
  constexpr std::string_view kSeparator = "\n--\n";
  const std::string_view part = input.substr(0, input.find(kSeparator));
  input.remove_prefix(std::min(input.size(), part.size() + kSeparator.size()));
  return part;
}

void put(std::string_view key, std::string_view bytes) {
  Call call;
  HEADRACE_ASSERT(
      write_document(*open_store(kRoot), std::string(key), bytes, Expect::anything(), {}, call));
}

void use_arrays(std::initializer_list<std::string_view> paths) {
  for (const std::string_view path : paths) {
    attempt([&] {
      const Array array = Array::open(kRoot + std::string(path), Array::Mode::read, limits());
      attempt([&] { read_corner(array, corner_of(array, true)); });
      to_json(Info{.array = array});
      copy(array, kRoot + ("copy-" + fmt::to_string(path.size())),
           {.layout = {.chunks = Blocking::Rule::none},
            .select = corner_of(array, false),
            .overwrite = true},
           limits());
    });
  }
}

}  // namespace headrace::fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace headrace;
  fuzz::run({data, size});
  Call call;
  open_store(fuzz::kRoot)->erase_folder("", [](std::string_view /*key*/) { return true; }, call);
  return 0;
}
