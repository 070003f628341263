// TIFF's LZW. The old style, from before TIFF 6.0, packs codes from the lowest bit and widens them
// one code later.
#include <algorithm>

#include "codec/stream.h"
#include "codec/tiff/codecs.h"

namespace headrace::tiff {
namespace {

constexpr unsigned kClear = 256;
constexpr unsigned kEnd = 257;
constexpr unsigned kFirstFree = 258;
constexpr unsigned kCodes = 4096;
constexpr std::size_t kWord = 8;

// A string in the dictionary. It is split into 8-byte words, so that it can be written a word at a
// time. `tail` is its last word, which may be partly used, and `before` is the code of the string
// of all the earlier words.
struct Entry {
  std::uint64_t tail = 0;
  std::uint16_t before = 0;
  std::uint16_t length = 1;
  std::uint8_t first = 0;
};

struct Dictionary {
  Dictionary() {
    for (unsigned code = 0; code < kClear; ++code) {
      entries[code] = {.tail = code, .first = static_cast<std::uint8_t>(code)};
    }
  }

  std::array<Entry, kCodes> entries;
  std::array<std::byte, kCodes + kWord> overflow{};  // A string that did not fit the output.
};

// Writes an entry's string, from its last word backwards. It may write up to a word beyond the
// string's end.
void write_string(const Entry* entries, const Entry* entry, std::byte* to) {
  for (std::size_t at = (entry->length - 1) & ~(kWord - 1);; at -= kWord) {
    store(to + at, entry->tail);
    if (at == 0) return;
    entry = &entries[entry->before];
  }
}

class LzwStream {
 public:
  LzwStream(Dictionary& dictionary, std::size_t size)
      : dictionary_(dictionary), size_(size), state_{.left = size} {}

  bool step(Bytes& in, MutableBytes& out) {
    if (!old_style_ && !in.empty()) {
      // Both kinds start with a clear code.
      old_style_ = in.size() > 1 && in[0] == std::byte{0} && (in[1] & std::byte{1}) != std::byte{0};
    }
    while (drain(out) && old_style_ && !ended_) {
      if (*old_style_) {
        run<true>(in, out);
      } else {
        run<false>(in, out);
      }
      if (pending_.empty()) break;
    }
    if (!pending_.empty()) return false;
    if (ended_) {
      // Without an end code, the last byte's padding may look like one more code.
      unread_ += in.size();
      if (overran_ && unread_ > 1) fail_too_large(size_);
      in = {};
    }
    return ended_ || state_.left == 0;
  }

 private:
  struct State {
    std::size_t left = 0;  // Decoded bytes that are still expected.
    std::uint32_t bits = 0;
    unsigned held = 0;  // How many of `bits` are unread.
    unsigned width = 9;
    unsigned next = kFirstFree;
    unsigned previous = kClear;
  };

  // Copies as much of the pending string as fits. Returns whether all of it did.
  bool drain(MutableBytes& out) {
    const std::size_t size = std::min(pending_.size(), out.size());
    std::ranges::copy(pending_.first(size), out.begin());
    pending_ = pending_.subspan(size);
    out = out.subspan(size);
    return pending_.empty();
  }

  template <bool kOld>
  static std::optional<unsigned> read_code(State& s, const std::byte*& from, const std::byte* end) {
    for (; s.held < s.width; s.held += 8) {
      if (from == end) return std::nullopt;
      const auto byte = static_cast<std::uint32_t>(*from++);
      s.bits = kOld ? s.bits | byte << s.held : s.bits << 8 | byte;
    }
    s.held -= s.width;
    const unsigned code = (kOld ? s.bits : s.bits >> s.held) & ((1U << s.width) - 1);
    if (kOld) s.bits >>= s.width;
    return code;
  }

  // Adds the previous string plus the first byte of the string of `code`.
  template <bool kOld>
  static void add_entry(State& s, Entry* entries, unsigned code) {
    const Entry& prefix = entries[s.previous];
    const std::uint64_t byte = code == s.next ? prefix.first : entries[code].first;
    const unsigned used = prefix.length % kWord;
    entries[s.next] = {.tail = (used == 0 ? 0 : prefix.tail) | byte << 8 * used,
                       .before = used == 0 ? static_cast<std::uint16_t>(s.previous) : prefix.before,
                       .length = static_cast<std::uint16_t>(prefix.length + 1),
                       .first = prefix.first};
    if (++s.next + (kOld ? 0 : 1) == 1U << s.width && s.width < 12) ++s.width;
  }

  // Decodes until the input or the stream ends, or a string is left pending for lack of space.
  template <bool kOld>
  void run(Bytes& in, MutableBytes& out) {
    // Copies, which the compiler need not reload after each write to the output.
    State s = state_;
    Entry* const entries = dictionary_.entries.data();
    const std::byte* from = in.data();
    const std::byte* const from_end = from + in.size();
    std::byte* to = out.data();
    std::byte* const to_end = to + out.size();
    while (const auto read = read_code<kOld>(s, from, from_end)) {
      const unsigned code = *read;
      if (code == kClear) {
        s = {.left = s.left, .bits = s.bits, .held = s.held};
        continue;
      }
      if (code == kEnd || s.left == 0) {
        ended_ = true;
        overran_ = code != kEnd;
        break;
      }
      if (code > (s.previous == kClear ? kClear : s.next)) {
        fail(ErrorKind::damaged,
             "is not a valid LZW stream: it uses a code that it has not defined");
      }
      if (s.previous != kClear && s.next < kCodes) add_entry<kOld>(s, entries, code);
      s.previous = code;
      const std::size_t length = entries[code].length;
      if (length > s.left) fail_too_large(size_);
      s.left -= length;
      if (length + kWord > static_cast<std::size_t>(to_end - to)) {
        write_string(entries, &entries[code], dictionary_.overflow.data());
        pending_ = Bytes(dictionary_.overflow).first(length);
        break;
      }
      write_string(entries, &entries[code], to);
      to += length;
    }
    state_ = s;
    in = {from, from_end};
    out = {to, to_end};
  }

  Dictionary& dictionary_;
  std::size_t size_;
  State state_;
  std::optional<bool> old_style_;
  Bytes pending_;
  bool ended_ = false;
  bool overran_ = false;
  std::size_t unread_ = 0;
};

class Lzw final : public ScanOnlyCodec {
 public:
  std::string label() const override { return "lzw"; }
  std::size_t max_encoded(std::size_t size) const override { return size + size / 2 + 16; }

  CodecTraits traits(std::size_t size) const override {
    return {.grain = size, .scan_memory = 2 * kSlice + sizeof(Dictionary), .decode_cost = 4.0};
  }

  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const override {
    workspace.reserve(Workspace::Use::decompressor, sizeof(Dictionary));
    LzwStream stream(workspace.context<Dictionary>(), wanted.size);
    const auto step = [&](Bytes& in, MutableBytes& out) { return stream.step(in, out); };
    scan_stream(input, wanted, kSlice, step, visit, workspace);
  }
};

}  // namespace

CodecPointer lzw_codec() { return std::make_shared<Lzw>(); }

}  // namespace headrace::tiff
