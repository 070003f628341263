// The tag is a row of blocks, whose sizes another tag lists. The first block is a header: a magic
// number, and then each type of block with how many of them follow.
#include "format/tiff/imagej_metadata.h"

#include <bit>
#include <cmath>

#include "base/utf8.h"
#include "format/tiff/page_tags.h"

namespace headrace::tiff {
namespace {

constexpr Tag kImageJSizes{50838};
constexpr Tag kImageJBlocks{50839};
// These spell "IJIJ", "labl", "rang" and "luts".
constexpr std::uint64_t kImageJMagic = 0x494a494a;
constexpr std::uint64_t kLabelBlock = 0x6c61626c;
constexpr std::uint64_t kRangesBlock = 0x72616e67;
constexpr std::uint64_t kLookupTableBlock = 0x6c757473;
// No more of a block is read. A label may have a whole DICOM header after its first line.
constexpr std::uint64_t kMaxBlockSize = 4 * kKiB;
// A longer label describes a plane, and names no channel.
constexpr std::size_t kMaxLabelLength = 80;

// Returns the block's numbers of `size` bytes each.
std::vector<std::uint64_t> block_numbers(File& file, const Field& blocks, ByteRange block,
                                         std::size_t size) {
  std::vector<std::byte> stored(std::min(block.size, kMaxBlockSize));
  file.read(blocks, block.offset, stored);
  std::vector<std::uint64_t> numbers(stored.size() / size);
  for (std::size_t at = 0; at < numbers.size(); ++at) {
    numbers[at] = file.decode(&stored[at * size], size);
  }
  return numbers;
}

std::string label_of(const std::vector<std::uint64_t>& units) {
  const std::u16string line(units.begin(), std::ranges::find(units, '\n'));
  return line.size() > kMaxLabelLength ? "" : utf16_to_utf8(line).value_or("");
}

ChannelStyle& channel_at(std::vector<ChannelStyle>& channels, std::size_t index) {
  if (index >= channels.size()) channels.resize(index + 1);
  return channels[index];
}

void add_ranges(const std::vector<std::uint64_t>& bounds, std::vector<ChannelStyle>& channels) {
  for (std::size_t at = 0; at + 1 < bounds.size(); at += 2) {
    const auto start = std::bit_cast<double>(bounds[at]);
    const auto end = std::bit_cast<double>(bounds[at + 1]);
    ChannelStyle& channel = channel_at(channels, at / 2);
    if (start < end && std::isfinite(end - start)) channel.window = {start, end};
  }
}

}  // namespace

Annotation ImageJMetadata::for_series(const Series& series) const {
  Annotation annotation = {.channels = channels};
  const std::size_t axis = series.axes.find('C');
  const auto count = static_cast<std::size_t>(series.channels());
  if (axis == std::string::npos || labels.size() < count) return annotation;
  // How many consecutive labels belong to one channel.
  std::size_t stride = 1;
  for (std::size_t at = axis + 1; at < series.axes.find('Y') && labels.size() > count; ++at) {
    stride *= static_cast<std::size_t>(series.shape[at]);
  }
  if (labels.size() % (count * stride) != 0) return annotation;
  for (std::size_t plane = 0; plane < labels.size(); ++plane) {
    // Bio-Formats labels each plane with its indices, as in "c:1/3 - name".
    if (labels[plane] != labels[plane / stride % count * stride] || labels[plane].starts_with("c:"))
      return annotation;
  }
  for (std::size_t at = 0; at < count; ++at) {
    channel_at(annotation.channels, at).name = labels[at * stride];
  }
  return annotation;
}

ImageJMetadata read_imagej_metadata(File& file, const Directory& first) {
  const Field* const table = first.find(kImageJSizes);
  const Field* const blocks = first.find(kImageJBlocks);
  if (table == nullptr || blocks == nullptr || blocks->type != Field::kByte ||
      blocks->count > file.pinned_file().size() || table->count > file.pinned_file().size()) {
    return {};
  }
  const std::vector<std::uint64_t> sizes = file.numbers(*table, 0, kMaxPages);
  std::size_t number = 0;
  std::uint64_t offset = 0;
  const auto next_block = [&] {
    if (number == sizes.size() || sizes[number] > blocks->count - offset) {
      file.refuse(ErrorKind::damaged, "its IJMetadata is cut short");
    }
    return ByteRange{std::exchange(offset, offset + sizes[number]), sizes[number++]};
  };
  const std::vector<std::uint64_t> header = block_numbers(file, *blocks, next_block(), 4);
  ImageJMetadata metadata;
  if (header.empty() || header.front() != kImageJMagic) return metadata;
  for (std::size_t at = 1; at + 1 < header.size(); at += 2) {
    for (std::uint64_t index = 0; index < header[at + 1]; ++index) {
      const ByteRange block = next_block();
      const auto numbers = [&](std::size_t size) {
        return block_numbers(file, *blocks, block, size);
      };
      if (header[at] == kLabelBlock) metadata.labels.push_back(label_of(numbers(2)));
      if (header[at] == kRangesBlock) add_ranges(numbers(8), metadata.channels);
      if (header[at] == kLookupTableBlock && block.size == 3 * std::size_t{256}) {
        channel_at(metadata.channels, index).color = ramp_color(numbers(1)).value_or("");
      }
    }
  }
  return metadata;
}

}  // namespace headrace::tiff
