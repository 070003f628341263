// Records a simulated camera through the C interface: camera_c DST [FRAMES [SIDE]]
//
// Run it again, after its end or after a kill, and it goes on where the array ends.
#include <headrace/headrace_c.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// A drifting pattern.
static void expose(uint16_t* buffer, int64_t number, int64_t side) {
  for (int64_t y = 0; y < side; ++y) {
    for (int64_t x = 0; x < side; ++x) {
      buffer[y * side + x] = (uint16_t)(100 + (((x + number) ^ y) & 255));
    }
  }
}

static hr_status record(hr_context* context, hr_stream* stream, uint16_t* buffer, int64_t count,
                        int64_t side) {
  const uint64_t size = (uint64_t)hr_stream_frame_size(stream);
  for (int64_t i = 0; i < count; ++i) {
    // Like a real driver, it fills one buffer over and over.
    expose(buffer, hr_stream_frames(stream), side);
    hr_status status = hr_stream_append(context, stream, buffer, size, NULL, NULL);
    if (status == HR_OK && hr_stream_frames(stream) % 512 == 0)
      status = hr_stream_flush(context, stream);
    if (status != HR_OK) return status;
  }
  return hr_stream_close(context, stream);
}

int main(int argc, char** argv) {
  const int64_t count = argc > 2 ? strtoll(argv[2], NULL, 10) : 1024;
  const int64_t side = argc > 3 ? strtoll(argv[3], NULL, 10) : 2048;
  if (argc < 2 || argc > 4 || count < 1 || side < 1 || side > 32768) {
    fputs("usage: camera_c DST [FRAMES [SIDE]]\n", stderr);
    return 2;
  }
  uint16_t* buffer = malloc((size_t)(side * side) * sizeof(uint16_t));
  if (buffer == NULL) {
    fputs("out of memory\n", stderr);
    return 1;
  }

  hr_context* context = hr_context_create();
  hr_stream* stream = NULL;
  const int64_t frame_shape[] = {side, side};
  const char* options =
      "{\"chunks\": [32, 256, 256], \"codec\": \"blosc-lz4\", \"memory\": \"1GiB\","
      " \"append\": true}";
  hr_status status = hr_stream_open(context, argv[1], "uint16", 2, frame_shape, options, &stream);
  if (status == HR_OK) status = record(context, stream, buffer, count, side);
  if (status == HR_OK) {
    printf("%" PRId64 " frames; %" PRId64 " are safe in all\n", count,
           hr_stream_safe_frames(stream));
  } else {
    fprintf(stderr, "%s\n", hr_message(context));
  }

  hr_stream_free(stream);
  hr_context_free(context);
  free(buffer);
  return status == HR_OK ? 0 : 1;
}
