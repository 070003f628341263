#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dataset/image/contrast.h"
#include "tools/preview/read_planes.h"

namespace headrace::previewing {

// An 8-bit grey or RGB bitmap.
struct Picture {
  std::int64_t width = 0;
  std::int64_t height = 0;
  int components = 1;  // 1 for grey, 3 for RGB.
  std::vector<std::uint8_t> pixels = {};
  std::string legend = {};  // What the brightness or the colours stand for.
  bool blank = true;        // Whether every channel is constant.
};

// Reads the values of a slice and turns them into pixels. Channels are read one at a time, or three
// for RGB, and are blended by adding their colours. The slice must outlive the renderer.
class Renderer {
 public:
  Renderer(const SourceImage& image, const ImageSlice& slice, Projection projection);

  // The peak memory of render(), or of the picture and its PNG afterwards.
  std::uint64_t memory() const;
  Picture render(JobGroup& jobs) const;

 private:
  // A channel that is drawn.
  struct Layer {
    std::int64_t channel;  // An index among the slice's channels.
    Colour colour;
  };

  void choose_layers(const SourceImage& image);
  std::vector<double> read(const Layer& first, std::int64_t count, JobGroup& jobs) const;

  const ImageSlice& slice_;
  Reduction reduction_;
  std::vector<Layer> layers_;
  bool true_colour_ = false;  // Whether the layers are red, green and blue, with one contrast.
  int components_ = 3;
};

}  // namespace headrace::previewing
