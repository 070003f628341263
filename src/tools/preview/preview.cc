// A preview finds an image (source_image.h), chooses a slice of it (image_slice.h), renders that
// (renderer.h), and encodes the picture as a PNG.
#include "headrace/preview.h"

#include <png.h>

#include "base/os/os.h"
#include "base/strings.h"
#include "engine/read.h"
#include "node/array_state.h"
#include "tools/preview/renderer.h"

namespace headrace {
namespace {

// The largest size that may be asked for. An RGB picture of this size takes 768 MiB.
constexpr int kMaxPreviewSize = 16384;
// A preview shrinks to fit the memory limit, but not below this size. Then the limit is an error.
constexpr int kMinShrunkPreviewSize = 64;

std::string to_png(const previewing::Picture& picture) {
  png_image image = {};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(picture.width);
  image.height = static_cast<png_uint_32>(picture.height);
  image.format = picture.components == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;
  // For a large picture, speed matters more than the size of the file.
  if (picture.pixels.size() > 4 * kMiB) image.flags = PNG_IMAGE_FLAG_FAST;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(size, '\0');
  if (png_image_write_to_memory(&image, png.data(), &size, 0, picture.pixels.data(), 0, nullptr) ==
      0) {
    fail(ErrorKind::memory, "cannot make the PNG: {}", std::string_view(image.message));
  }
  png.resize(size);
  return png;
}

// Throws if the path is not a local .png file, cannot be written, or is the file that holds
// `source`.
void check_png_path(const std::string& path, const Location& source) {
  if (!lowercase(path).ends_with(".png") || path.find("://") != std::string::npos ||
      path.find('\0') != std::string::npos) {
    fail(ErrorKind::invalid_argument, "{}: a preview goes to a local file whose name ends in .png",
         path);
  }
  const std::string folder = os::parent(os::absolute(path));
  if (!os::status(folder)) fail(ErrorKind::not_found, "{}: its folder does not exist", path);
  if (!os::can_write_in(folder))
    fail(ErrorKind::permission, "{}: cannot write in its folder", path);
  const auto existing = os::status(path);
  if (!existing) return;
  if (existing->type != os::FileType::regular) {
    fail(ErrorKind::already_exists, "{}: is not a regular file. Choose another name.", path);
  }
  std::string source_path = source.url;
  if (source_path.starts_with("file://")) source_path = percent_decode(source_path.substr(7));
  if (source_path.find("://") != std::string::npos) return;
  // The source may be inside a file, so this finds the longest prefix of its path that exists.
  while (!source_path.empty() && !os::status(source_path)) source_path = os::parent(source_path);
  if (const auto file = os::status(source_path); file && file->same_file(*existing)) {
    fail(ErrorKind::invalid_argument, "{}: is the source. Choose another name.", path);
  }
}

// Replaces the file atomically, so readers see either the old one or the new one.
void write_png(const std::string& path, const std::string& png, bool sync) {
  const std::string draft = fmt::format("{}/.headrace-preview-{:016x}",
                                        os::parent(os::absolute(path)), os::random_number());
  try {
    auto file = os::File::create(draft);
    if (!file) fail(ErrorKind::not_found, "its folder does not exist");
    file->write(0, as_bytes(png));
    if (sync) file->sync();
    file->close();
    if (os::rename(draft, path, true) != os::Renamed::done) {
      fail(ErrorKind::not_found, "its folder does not exist");
    }
  } catch (const Error& error) {
    os::remove_file(draft);
    rethrow_with_name(path, error);
  }
}

struct Rendered {
  previewing::ImageSlice slice;
  previewing::Picture picture;
};

// Halves the size until the picture fits in `available` bytes, and renders it. If `available` is
// zero, it is first set to the memory that is left beside the minimum for reading the slice.
Rendered render_within_limit(const previewing::SourceImage& image, PreviewOptions options,
                             const std::optional<Dims>& focus, std::uint64_t& available,
                             JobGroup& jobs) {
  for (const int wanted = options.size;; options.size /= 2) {
    const previewing::ImageSlice slice = choose_slice(image, options, focus, jobs.call());
    const previewing::Renderer renderer(image, slice, options.projection);
    if (available == 0) {
      jobs.plan(read_job(slice.region));
      available =
          jobs.limits().memory() - std::min(jobs.limits().memory() - 1, jobs.limits().minimum());
    }
    if (options.size / 2 >= kMinShrunkPreviewSize && renderer.memory() > available) continue;
    if (options.size < wanted) {
      jobs.call().warn(fmt::format("the memory limit allows a size of only {}", options.size));
    }
    return {slice, renderer.render(jobs)};
  }
}

}  // namespace

Projection parse_projection(std::string_view text) {
  if (lowercase(text) == "max") return Projection::max;
  if (lowercase(text) != "mean") fail(ErrorKind::invalid_argument, "'{}' is not max or mean", text);
  return Projection::mean;
}

Preview preview(const ArrayOrGroup& source, const PreviewOptions& options, const RunOptions& run) {
  if (options.size < 1 || options.size > kMaxPreviewSize) {
    fail(ErrorKind::invalid_argument, "the size of a preview must be from 1 to {}",
         kMaxPreviewSize);
  }
  Call call(run);
  JobGroup jobs(call, "preview");
  previewing::SourceImage image = previewing::find_source_image(source, call);
  if (options.path) check_png_path(*options.path, image.array.location());
  image.labels |= options.labels;
  if (image.labels && image.array.type().kind == DataType::Kind::floating) {
    fail(ErrorKind::invalid_argument, "{}: holds {} values, and labels are whole numbers",
         image.array.state().store->name(), image.array.type().name());
  }
  if (image.labels && options.projection == Projection::mean) {
    fail(ErrorKind::invalid_argument, "labels have no mean. Project their maximum.");
  }

  std::uint64_t available = 0;
  std::optional<Rendered> rendered =
      render_within_limit(image, options, std::nullopt, available, jobs);
  // The middle of a sparse array may be empty, so a blank picture is retried where data is stored.
  if (rendered->picture.blank && rendered->slice.movable) {
    if (const auto focus = find_stored_position(image, options, jobs.limits().memory(), call)) {
      rendered.reset();
      rendered = render_within_limit(image, options, focus, available, jobs);
    }
  }
  const auto& [slice, picture] = *rendered;
  if (slice.cropped) {
    call.warn(
        "only part of the plane is drawn, since all of it would take long to read. Select the "
        "part that you want, or make a pyramid.");
  }
  std::string description = slice.describe();
  if (slice.roles.depth >= 0) {
    description +=
        fmt::format(", {} along axis {}", options.projection == Projection::max ? "max" : "mean",
                    slice.roles.depth);
  }
  Preview result = {to_png(picture), picture.width, picture.height,
                    fmt::format("{}; {}", description, picture.legend)};
  call.check();
  if (options.path) write_png(*options.path, result.png, jobs.limits().sync());
  result.stats = jobs.monitor().stats();
  return result;
}

}  // namespace headrace
