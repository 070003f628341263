#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/preview/contrast.h"
#include "tools/preview/planes.h"

namespace headrace::previewing {

struct Picture {
  std::int64_t width = 0;
  std::int64_t height = 0;
  int components = 1;  // Or three, for colour.
  std::vector<std::uint8_t> pixels = {};
  std::string legend = {};  // What the brightness or the colours stand for.
  bool blank = true;        // Each channel has one value throughout.
};

// Turns a frame's values into pixels. It borrows the frame.
class Painter {
 public:
  Painter(const Subject& subject, const Frame& frame, Projection projection);

  // The most that paint() holds, or the picture and its PNG afterwards.
  std::uint64_t memory() const;
  Picture paint(JobGroup& jobs) const;

 private:
  struct Layer {
    std::int64_t channel;  // Among the frame's.
    Colour colour;
  };

  void choose_layers(const Subject& subject);
  std::vector<double> read(const Layer& first, std::int64_t count, JobGroup& jobs) const;

  const Frame& frame_;
  Reduction reduction_;
  std::vector<Layer> layers_;
  bool true_colour_ = false;  // Red, green and blue, which share one contrast.
  int components_ = 3;
};

}  // namespace headrace::previewing
