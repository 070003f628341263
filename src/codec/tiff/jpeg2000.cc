#include "codec/tiff/jpeg2000.h"

#include <openjpeg.h>

#include <algorithm>
#include <cstdio>

#include "base/strings.h"
#include "codec/tiff/codecs.h"

namespace headrace::tiff {
namespace {

// The compression code that Aperio gives to YCbCr. Bio-Formats gives it to any lossless image.
constexpr std::uint64_t kAperioYCbCr = 33003;
constexpr std::size_t kStreamBufferSize = 16 * kKiB;

// Decodes one codestream or JP2 file in memory.
class OpenJpegDecoder {
 public:
  // Reads the header, which tells the image's extents and components.
  explicit OpenJpegDecoder(Bytes stored)
      : stored_(stored),
        is_codestream_(as_text(stored).starts_with("\xff\x4f")),
        stream_(opj_stream_create(kStreamBufferSize, OPJ_TRUE), opj_stream_destroy),
        codec_(opj_create_decompress(is_codestream_ ? OPJ_CODEC_J2K : OPJ_CODEC_JP2),
               opj_destroy_codec) {
    if (!stream_ || !codec_) throw std::bad_alloc();
    opj_stream_set_user_data(stream_.get(), this, nullptr);
    opj_stream_set_user_data_length(stream_.get(), stored.size());
    opj_stream_set_read_function(stream_.get(), read);
    opj_stream_set_skip_function(stream_.get(), skip);
    opj_stream_set_seek_function(stream_.get(), seek);
    opj_set_error_handler(codec_.get(), keep_error, this);
    opj_dparameters_t parameters;
    opj_set_default_decoder_parameters(&parameters);
    require(opj_setup_decoder(codec_.get(), &parameters));
    // Otherwise OPJ_NUM_THREADS would start threads that no plan has counted.
    opj_codec_set_threads(codec_.get(), 0);
    opj_image_t* image = nullptr;
    const OPJ_BOOL has_header = opj_read_header(stream_.get(), codec_.get(), &image);
    image_.reset(image);
    require(has_header);
  }
  OpenJpegDecoder(const OpenJpegDecoder&) = delete;
  OpenJpegDecoder& operator=(const OpenJpegDecoder&) = delete;

  void decode() {
    require(opj_decode(codec_.get(), stream_.get(), image_.get()));
    require(opj_end_decompress(codec_.get(), stream_.get()));
  }

  // Their data is null before decode().
  std::span<opj_image_comp_t> components() const { return {image_->comps, image_->numcomps}; }

  // Whether the decoded components are Y, Cb and Cr. A JP2 file says so. A codestream cannot, but
  // only colour differences are subsampled, and the standard's own colour transform yields RGB.
  bool is_ycbcr(std::uint64_t compression) const {
    if (image_->numcomps != 3 || image_->comps[0].sgnd != 0) return false;
    if (image_->comps[1].dx > 1 || image_->comps[1].dy > 1) return true;
    if (!is_codestream_) return image_->color_space == OPJ_CLRSPC_SYCC;
    if (compression != kAperioYCbCr) return false;
    opj_codestream_info_v2_t* info = opj_get_cstr_info(codec_.get());
    if (info == nullptr) throw std::bad_alloc();
    const bool has_colour_transform = info->m_default_tile_info.mct != 0;
    opj_destroy_cstr_info(&info);
    return !has_colour_transform;
  }

 private:
  static OpenJpegDecoder& of(void* handle) { return *static_cast<OpenJpegDecoder*>(handle); }

  static OPJ_SIZE_T read(void* to, OPJ_SIZE_T size, void* handle) {
    const Bytes rest = of(handle).stored_.subspan(of(handle).position_);
    if (rest.empty()) return static_cast<OPJ_SIZE_T>(-1);
    size = std::min(size, rest.size());
    std::memcpy(to, rest.data(), size);
    of(handle).position_ += size;
    return size;
  }
  static OPJ_BOOL seek(OPJ_OFF_T position, void* handle) {
    if (position < 0 || position > std::ssize(of(handle).stored_)) return OPJ_FALSE;
    of(handle).position_ = static_cast<std::size_t>(position);
    return OPJ_TRUE;
  }
  static OPJ_OFF_T skip(OPJ_OFF_T size, void* handle) {
    return seek(static_cast<OPJ_OFF_T>(of(handle).position_) + size, handle) != 0 ? size : -1;
  }
  static void keep_error(const char* message, void* handle) {
    auto& text = of(handle).error_text_;
    if (text[0] == '\0') std::snprintf(text.data(), text.size(), "%s", message);
  }

  // OpenJPEG carries on after some errors, and leaves the rest of the image black.
  void require(OPJ_BOOL succeeded) const {
    if (succeeded != 0 && error_text_[0] == '\0') return;
    fail(ErrorKind::damaged, "is not valid JPEG 2000 data ({})",
         error_text_[0] != '\0' ? trim(error_text_.data()) : "it ends early");
  }

  const Bytes stored_;
  const bool is_codestream_;
  std::size_t position_ = 0;
  std::array<char, 200> error_text_ = {};
  std::unique_ptr<opj_stream_t, decltype(&opj_stream_destroy)> stream_;
  std::unique_ptr<opj_codec_t, decltype(&opj_destroy_codec)> codec_;
  std::unique_ptr<opj_image_t, decltype(&opj_image_destroy)> image_{nullptr, opj_image_destroy};
};

// Writes a row of one component as every `step`th value of `out`, repeating subsampled values.
template <typename T>
void place_row(const opj_image_comp_t& component, std::uint32_t y, std::uint32_t width,
               std::size_t step, std::byte* out) {
  const OPJ_INT32* const row =
      component.data + std::size_t{std::min(y / component.dy, component.h - 1)} * component.w;
  const std::uint32_t dx = component.dx;
  const std::uint32_t last = component.w - 1;
  for (std::uint32_t x = 0; x < width; ++x) {
    store(out + x * step * sizeof(T), static_cast<T>(row[std::min(dx == 1 ? x : x / dx, last)]));
  }
}

// Converts pixels from sYCC in place. It truncates as OpenJPEG's own tools do, so the values are
// those that imagecodecs gives.
template <typename T>
void ycbcr_to_rgb(MutableBytes pixels, std::uint32_t precision) {
  const std::int64_t middle = std::int64_t{1} << (precision - 1);
  for (std::size_t at = 0; at < pixels.size(); at += 3 * sizeof(T)) {
    std::byte* const pixel = pixels.data() + at;
    const std::int64_t luma = load<T>(pixel);
    const auto blue = static_cast<double>(load<T>(pixel + sizeof(T)) - middle);
    const auto red = static_cast<double>(load<T>(pixel + 2 * sizeof(T)) - middle);
    const std::array differences = {1.402 * red, -(0.344 * blue + 0.714 * red), 1.772 * blue};
    for (std::size_t k = 0; k < 3; ++k) {
      const std::int64_t value = luma + static_cast<std::int64_t>(differences[k]);
      store(pixel + k * sizeof(T),
            static_cast<T>(std::clamp<std::int64_t>(value, 0, 2 * middle - 1)));
    }
  }
}

class Jpeg2000Codec final : public ScanOnlyCodec {
 public:
  Jpeg2000Codec(PageLayout page, bool swapped) : page_(std::move(page)), swapped_(swapped) {}

  std::string label() const override { return std::string(page_.coding.label); }
  std::size_t max_encoded(std::size_t size) const override { return size + size / 4 + 4 * kKiB; }

  CodecTraits traits(std::size_t size) const override {
    return {.grain = size,
            .scan_memory = Buffer::footprint(max_encoded(size)) + Buffer::footprint(size) +
                           library_memory(size, max_encoded(size)),
            .decode_cost = 40.0};
  }

  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const override {
    if (input.size() > INT32_MAX) fail(ErrorKind::damaged, "claims {} bytes", input.size());
    workspace.reserve(Workspace::Use::decompressor, library_memory(wanted.size, input.size()));
    const MutableBytes out = workspace.buffer(Workspace::Use::piece, wanted.size);
    const auto rows = static_cast<std::int64_t>(wanted.size / page_.row());
    OpenJpegDecoder decoder(input.view({0, input.size()}, workspace));
    // The first check bounds what decoding allocates. A JP2 palette may then add components.
    require_fit(decoder.components(), rows);
    decoder.decode();
    require_fit(decoder.components(), rows);
    if (page_.type.size == 1) place<std::uint8_t>(decoder, out);
    if (page_.type.size == 2) place<std::uint16_t>(decoder, out);
    if (page_.type.size == 4) place<std::uint32_t>(decoder, out);
    if (swapped_) swap_bytes(out, page_.type.size);
    visit({.size = out.size(), .planes = {out.data()}});
  }

 private:
  // OpenJPEG holds a copy of the stored bytes, and 4 bytes a sample in the image and again in the
  // tile that it decodes. The code blocks' descriptions take at most as much again.
  std::size_t library_memory(std::size_t size, std::size_t stored) const {
    return 512 * kKiB + stored + 12 * (size / page_.type.size);
  }

  void require_fit(std::span<const opj_image_comp_t> components, std::int64_t rows) const {
    // Some writers cut a tile off at the image's edge.
    const auto fits = [&](int axis, std::int64_t found, std::int64_t whole) {
      return found == whole ||
             (page_.tiled && found < whole && found == page_.pixels.extents[axis] % whole);
    };
    const opj_image_comp_t& first = components.front();
    const auto is_usable = [&](const opj_image_comp_t& each) {
      return each.prec <= 8 * page_.type.size && each.w > 0 && each.w <= first.w && each.h > 0 &&
             each.h <= first.h;
    };
    if (std::ssize(components) != page_.pixels.interleaved() || !fits(1, first.h, rows) ||
        !fits(2, first.w, page_.segment[2]) || first.dx != 1 || first.dy != 1 ||
        !std::ranges::all_of(components, is_usable)) {
      fail(ErrorKind::damaged,
           "is a JPEG 2000 image of {} x {} x {} samples of {} bits, but its page says {} x {} x "
           "{} of {}",
           first.h, first.w, components.size(), first.prec, rows, page_.segment[2],
           page_.pixels.interleaved(), page_.pixels.bits);
    }
  }

  // T is the unsigned type of the values' size.
  template <typename T>
  void place(const OpenJpegDecoder& decoder, MutableBytes out) const {
    const auto components = decoder.components();
    if (std::ranges::count(components, nullptr, &opj_image_comp_t::data) > 0) {
      fail(ErrorKind::damaged, "is not valid JPEG 2000 data (it lacks a component)");
    }
    const opj_image_comp_t& first = components.front();
    const bool is_ycbcr = decoder.is_ycbcr(page_.coding.tags.at(Tag::compression).front());
    std::ranges::fill(out, std::byte{0});
    for (std::uint32_t y = 0; y < first.h; ++y) {
      const MutableBytes row =
          out.subspan(y * page_.row(), first.w * components.size() * sizeof(T));
      for (std::size_t k = 0; k < components.size(); ++k) {
        place_row<T>(components[k], y, first.w, components.size(), row.data() + k * sizeof(T));
      }
      if (is_ycbcr) ycbcr_to_rgb<T>(row, first.prec);
    }
  }

  PageLayout page_;
  bool swapped_;
};

}  // namespace

CodecPointer jpeg2000_codec(const PageLayout& page, bool swapped) {
  return std::make_shared<Jpeg2000Codec>(page, swapped);
}

}  // namespace headrace::tiff
