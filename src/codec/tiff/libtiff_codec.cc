#include "codec/tiff/libtiff_codec.h"

#include <tiffio.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <exception>

#include "codec/tiff/codecs.h"

namespace headrace::tiff {
namespace {

// The most input that is viewed at a time, which bounds the buffer for it.
constexpr std::size_t kMaxReadSize = 256 * kKiB;

using Tags = std::map<Tag, std::vector<std::uint64_t>>;

// Builds the header and the one directory of a little-endian TIFF file, whose strip is to follow
// directly.
std::string file_start(Tags tags, const std::string& jpeg_tables, std::uint64_t segment_size) {
  tags[Tag::strip_offsets] = tags[Tag::strip_sizes] = {segment_size, segment_size};
  if (!jpeg_tables.empty()) tags[Tag::jpeg_tables] = {};
  // After the header, the count of entries, the entries, and the offset of the next directory.
  const std::size_t values_start = 8 + 2 + 12 * tags.size() + 4;
  std::size_t size = values_start + jpeg_tables.size();
  for (const auto& [tag, numbers] : tags) size += 4 * numbers.size();
  tags[Tag::strip_offsets] = {size, size};

  const auto put = [](std::string& to, std::uint64_t number, int bytes) {
    for (int k = 0; k < bytes; ++k) to.push_back(static_cast<char>(number >> 8 * k));
  };
  std::string start("II*\0\x08\0\0\0", 8);
  std::string values;
  put(start, tags.size(), 2);
  for (const auto& [tag, numbers] : tags) {
    std::string own = numbers.empty() ? jpeg_tables : "";
    for (const std::uint64_t number : numbers) put(own, number, 4);
    put(start, static_cast<std::uint16_t>(tag), 2);
    put(start, numbers.empty() ? TIFF_UNDEFINED : TIFF_LONG, 2);
    put(start, numbers.empty() ? own.size() : numbers.size(), 4);
    if (own.size() <= 4) {
      start += own.append(4 - own.size(), '\0');
    } else {
      put(start, values_start + values.size(), 4);
      values += own;
    }
  }
  put(start, 0, 4);
  start += values;
  start.resize(size);
  return start;
}

// The virtual file that libtiff's callbacks read: `start`, and then the segment. They record errors
// here, since no exception may pass through libtiff.
struct Session {
  static Session& of(void* handle) { return *static_cast<Session*>(handle); }

  static tmsize_t read(thandle_t handle, void* to, tmsize_t size) noexcept {
    Session& session = of(handle);
    try {
      return session.fill({static_cast<std::byte*>(to), static_cast<std::size_t>(size)});
    } catch (...) {
      session.failure = std::current_exception();
      return 0;
    }
  }
  static tmsize_t write(thandle_t /*handle*/, void* /*from*/, tmsize_t /*size*/) { return 0; }
  static int close(thandle_t /*handle*/) { return 0; }
  static toff_t size(thandle_t handle) { return of(handle).start.size() + of(handle).input.size(); }
  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    std::uint64_t& at = of(handle).position;
    std::uint64_t origin = 0;
    if (whence != SEEK_SET) origin = whence == SEEK_CUR ? at : size(handle);
    at = origin + offset;
    return at;
  }

  static int error(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                   va_list arguments) {
    auto& error_text = of(handle).error_text;
    if (error_text[0] == '\0')
      std::vsnprintf(error_text.data(), error_text.size(), format, arguments);
    return 1;
  }
  // libtiff's decoders merely warn when they invent the rest of a damaged segment, so a warning
  // during decoding counts as an error.
  static int warning(TIFF* tiff, void* handle, const char* module, const char* format,
                     va_list arguments) {
    const bool harmless = std::string_view(format).find("progressive mode") != std::string::npos;
    return of(handle).decoding && !harmless ? error(tiff, handle, module, format, arguments) : 1;
  }

  tmsize_t fill(MutableBytes out) {
    std::size_t done = 0;
    while (done < out.size() && position < size(this)) {
      const std::uint64_t left = size(this) - position;
      const std::size_t max_size = std::min<std::uint64_t>({out.size() - done, left, kMaxReadSize});
      const Bytes part = position < start.size()
                             ? as_bytes(std::string_view(start).substr(position, max_size))
                             : input.view({position - start.size(), max_size}, workspace);
      std::memcpy(out.data() + done, part.data(), part.size());
      done += part.size();
      position += part.size();
    }
    return static_cast<tmsize_t>(done);
  }

  std::string start;
  const Input& input;
  Workspace& workspace;
  std::uint64_t position = 0;
  bool decoding = false;
  std::array<char, 200> error_text = {};
  std::exception_ptr failure = {};
};

using Handle = std::unique_ptr<TIFF, void (*)(TIFF*)>;

Handle open_handle(Session& session, std::size_t largest_allocation) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), static_cast<tmsize_t>(largest_allocation));
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), Session::error, &session);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), Session::warning, &session);
  return {TIFFClientOpenExt("", "rmc", &session, Session::read, Session::write, Session::seek,
                            Session::close, Session::size, nullptr, nullptr, options.get()),
          TIFFClose};
}

class LibtiffCodec final : public ScanOnlyCodec {
 public:
  explicit LibtiffCodec(PageLayout page) : page_(std::move(page)) {}

  std::string label() const override { return std::string(page_.coding.label); }
  std::size_t max_encoded(std::size_t size) const override { return size + size / 8 + 4 * kKiB; }

  CodecTraits traits(std::size_t size) const override {
    return {.grain = size,
            .scan_memory =
                kMaxReadSize + Buffer::footprint(size) + library_memory(size, max_encoded(size)),
            .decode_cost = 6.0};
  }

  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const override {
    if (input.size() > INT32_MAX) fail(ErrorKind::damaged, "claims {} bytes", input.size());
    const std::size_t memory = library_memory(wanted.size, input.size());
    workspace.reserve(Workspace::Use::decompressor, memory);
    const MutableBytes out = workspace.buffer(Workspace::Use::piece, wanted.size);
    const Tags tags = tags_for(input, wanted.size / page_.stored_row(), workspace);
    Session session = {file_start(tags, page_.coding.jpeg_tables, input.size()), input, workspace};
    tmsize_t decoded = -1;
    if (const Handle tiff = open_handle(session, memory)) {
      if (is(Compression::jpeg) && tags.at(Tag::photometric).front() == PHOTOMETRIC_YCBCR) {
        TIFFSetField(tiff.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      }
      session.decoding = true;
      session.error_text[0] = '\0';
      decoded = TIFFReadEncodedStrip(tiff.get(), 0, out.data(), std::ssize(out));
    }
    if (session.failure) std::rethrow_exception(session.failure);
    if (decoded != std::ssize(out) || session.error_text[0] != '\0') {
      std::ranges::replace(session.error_text, '\n', ' ');
      fail(ErrorKind::damaged, "is not valid {} data ({})", label(),
           session.error_text[0] != '\0' ? session.error_text.data() : "it ends early");
    }
    visit({.size = out.size(), .planes = {out.data()}});
  }

 private:
  bool is(Compression compression) const { return page_.coding.compression == compression; }

  // The memory that libtiff and its decoders take: the stored bytes, and at worst a few copies of
  // the image.
  std::size_t library_memory(std::size_t size, std::size_t stored) const {
    const auto width = static_cast<std::size_t>(page_.segment[2]);
    return 512 * kKiB + stored + 128 * width + (is(Compression::fax) ? 0 : 3 * size);
  }

  Tags tags_for(const Input& input, std::uint64_t rows, Workspace& workspace) const {
    const Pixels& pixels = page_.pixels;
    Tags tags = page_.coding.tags;
    const auto set = [&](Tag tag, auto value) { tags[tag] = {static_cast<std::uint64_t>(value)}; };
    set(Tag::width, page_.segment[2]);
    // Declare a second strip, because libtiff lets the last one decode to any height.
    set(Tag::height, rows + 1);
    set(Tag::rows_per_strip, rows);
    set(Tag::bits, pixels.bits);
    set(Tag::samples, pixels.interleaved());
    set(Tag::sample_format, pixels.format);
    if (pixels.interleaved() == 1) tags.erase(Tag::extra_samples);
    if (pixels.interleaved() < 3 || !tags.contains(Tag::photometric)) {
      set(Tag::photometric, pixels.interleaved() == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    }
    // Slides often misstate it. Without the tag, libtiff reads it from the JPEG's own header.
    if (is(Compression::jpeg)) tags.erase(Tag::subsampling);
    // JFIF is always YCbCr, whatever the page says.
    if (is(Compression::jpeg) && pixels.interleaved() == 3 && input.size() > 10 &&
        as_text(input.view({6, 4}, workspace)) == "JFIF") {
      set(Tag::photometric, PHOTOMETRIC_YCBCR);
    }
    return tags;
  }

  PageLayout page_;
};

}  // namespace

bool libtiff_supports(std::uint64_t compression) {
  return TIFFIsCODECConfigured(static_cast<std::uint16_t>(compression)) != 0;
}

CodecPointer libtiff_codec(const PageLayout& page) { return std::make_shared<LibtiffCodec>(page); }

}  // namespace headrace::tiff
