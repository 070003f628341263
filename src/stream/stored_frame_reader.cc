#include "stream/stored_frame_reader.h"

namespace headrace::streaming {

void StoredFrameReader::read(const Box& box, std::byte* out) {
  const ArrayRegion& region = layout_.region;
  const Metadata& metadata = layout_.metadata;
  Call& call = workspace_.call();
  MemoryReceiver receiver(packed_view(out, box.shape(), metadata.type), box.lo, metadata.type,
                          metadata.fill.value(), nullptr);
  region.window.for_each_cell(box, region.grid.chunks, [&](const Box& part, const Dims& chunk) {
    call.check();
    const std::int64_t number = region.grid.object_of(chunk);
    const auto object = [&] { return unravel(number, region.grid.objects_along); };
    if (std::exchange(open_object_number_, number) != number) {
      fetched_.object.reset();
      fetched_.object = layout_.open_stored(object(), call);
    }
    const auto range = fetched_.object->find(region.grid.slot_of(chunk));
    if (!range) return receiver.absent(part);
    const ChunkInput input(fetched_, *range);
    name_decode_errors(
        [&] { return layout_.arrays.root().name(layout_.locate(object()).root_key); },
        [&] {
          decoder_.place(part, chunk, input.encoding(metadata.codecs), input, receiver, workspace_);
        });
  });
}

}  // namespace headrace::streaming
