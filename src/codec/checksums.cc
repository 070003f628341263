#include <algorithm>
#include <array>

#include "base/checksum.h"
#include "base/fail.h"
#include "codec/factories.h"
#include "codec/settings.h"

namespace headrace {
namespace {

constexpr std::size_t kSize = sizeof(std::uint32_t);
constexpr std::string_view kFletcher = "fletcher32";
constexpr std::string_view kJenkins = "jenkins_lookup3";

struct Algorithm {
  std::string_view name;
  std::uint32_t (*sum)(Bytes data, std::uint32_t seed);
  bool
      at_start_by_default;  // Whether the checksum precedes the data, unless a "location" is given.
};

constexpr std::array<Algorithm, 5> kAlgorithms = {{
    {"crc32c", [](Bytes data, std::uint32_t) { return crc32c(data); }, false},
    {"crc32", [](Bytes data, std::uint32_t) { return crc32(data); }, true},
    {"adler32", [](Bytes data, std::uint32_t) { return adler32(data); }, true},
    {kFletcher, [](Bytes data, std::uint32_t) { return fletcher32(data); }, false},
    {kJenkins, lookup3, false},
}};

// HDF5 before 1.6.3 stored Fletcher-32 with the bytes of each half swapped.
std::uint32_t with_halves_reversed(std::uint32_t sum) {
  return (sum & 0x00ff00ff) << 8 | (sum >> 8 & 0x00ff00ff);
}

class Checksum final : public BufferedCodec {
 public:
  Checksum(const Algorithm& algorithm, bool at_start, std::uint32_t seed)
      : algorithm_(algorithm), at_start_(at_start), seed_(seed) {}

  Role role() const override { return Role::checksum; }
  // The item type passes through, because netCDF puts a checksum before its shuffle, which still
  // uses the size of the values.
  ItemType output(const ItemType& input) const override { return input; }
  std::string name() const override { return std::string(algorithm_.name); }
  std::string label() const override { return name(); }
  std::size_t max_encoded(std::size_t size) const override { return size + kSize; }

  std::string configuration(Dialect /*dialect*/) const override {
    if (algorithm_.name == kJenkins) return fmt::format(R"({{"initval": {}}})", seed_);
    if (at_start_ == algorithm_.at_start_by_default) return "{}";
    return fmt::format(R"({{"location": "{}"}})", at_start_ ? "start" : "end");
  }

  Buffers buffers(std::size_t size) const override { return {Buffer::footprint(size + kSize)}; }

  CodecTraits traits(std::size_t size) const override {
    const double cost = algorithm_.name == kJenkins ? 0.5 : 0.1;
    return {.grain = size,
            .scan_memory = buffers(size).total(),
            .decode_cost = cost,
            .encode_cost = cost};
  }

  std::size_t encode(Bytes in, bool /*split*/, MutableBytes out,
                     Workspace& /*workspace*/) const override {
    if (in.data() != out.data()) std::ranges::copy(in, out.data() + (at_start_ ? kSize : 0));
    store(out.data() + (at_start_ ? 0 : in.size()), algorithm_.sum(in, seed_));
    return in.size() + kSize;
  }

  Bytes decode(Bytes in, std::size_t /*capacity*/, Workspace::Use /*use*/,
               Workspace& workspace) const override {
    if (in.size() < kSize) fail_sum();
    const Bytes data = in.subspan(at_start_ ? kSize : 0, in.size() - kSize);
    const auto stored = load<std::uint32_t>(in.data() + (at_start_ ? 0 : data.size()));
    const std::uint32_t sum = algorithm_.sum(data, seed_);
    if (stored == sum) return data;
    if (algorithm_.name != kFletcher || stored != with_halves_reversed(sum)) fail_sum();
    note_lenient_decode(workspace);
    return data;
  }

 private:
  [[noreturn]] static void fail_sum() {
    fail(ErrorKind::damaged, "fails its checksum (truncated upload?)");
  }

  const Algorithm& algorithm_;
  bool at_start_;
  std::uint32_t seed_;
};

std::uint32_t read_seed(const Json& configuration) {
  if (find_member(configuration, "prefix") != nullptr) {
    fail(ErrorKind::unsupported, "the codec {} with a \"prefix\" is not supported", kJenkins);
  }
  const Json* given = find_member(configuration, "initval");
  return given == nullptr ? 0 : static_cast<std::uint32_t>(as_integer(*given, "initval"));
}

}  // namespace

CodecPointer checksum_codec(std::string_view name, const Json& configuration) {
  const auto found = std::ranges::find(kAlgorithms, name, &Algorithm::name);
  if (found == kAlgorithms.end()) return nullptr;
  if (name == kJenkins)
    return std::make_shared<Checksum>(*found, /*at_start=*/false, read_seed(configuration));
  const std::string location = read_text_setting(configuration, "location");
  if (!location.empty() && location != "start" && location != "end") {
    fail(ErrorKind::damaged, "the checksum's location must be start or end, not '{:.80}'",
         location);
  }
  const bool at_start = location.empty() ? found->at_start_by_default : location == "start";
  return std::make_shared<Checksum>(*found, at_start, /*seed=*/0);
}

}  // namespace headrace
