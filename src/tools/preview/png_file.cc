#include "tools/preview/png_file.h"

#include <png.h>

#include "base/os/os.h"
#include "base/strings.h"

namespace headrace::previewing {

std::string to_png(const Picture& picture) {
  png_image image = {};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(picture.width);
  image.height = static_cast<png_uint_32>(picture.height);
  image.format = picture.components == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;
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
  const auto there = os::status(path);
  if (!there) return;
  if (there->type != os::FileType::regular) {
    fail(ErrorKind::already_exists, "{}: is no ordinary file. Choose another name.", path);
  }
  std::string way = source.url;
  if (way.starts_with("file://")) way = percent_decode(way.substr(7));
  if (way.find("://") != std::string::npos) return;
  while (!way.empty() && !os::status(way)) way = os::parent(way);
  if (const auto file = os::status(way); file && file->same_file(*there)) {
    fail(ErrorKind::invalid_argument, "{}: is the source. Choose another name.", path);
  }
}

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
    fail_about(path, error);
  }
}

}  // namespace headrace::previewing
