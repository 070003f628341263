#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/os/os.h"
#include "codec/workspace.h"
#include "engine/target/tile_buffer.h"
#include "stream/frame_layout.h"

namespace headrace {

// What one worker keeps from chunk to chunk.
struct Desk {
  Desk(Allowance& allowance, Call& call) : workspace(allowance, call) {}

  Workspace workspace;
  std::optional<Canvas> canvas;  // For a chunk that comes back from scratch.
};

// Holds one layer's frames until its chunks are encoded: on a canvas, or else in a scratch file,
// where each frame's share of each chunk (a tile) lies in one piece.
class Sheet {
 public:
  // With `direct`, chunks lie as a direct write of them needs.
  static Canvas::Style style(const Course& course, bool direct);
  static std::size_t tile_size(const Course& course);

  // It spills if it is given a folder.
  Sheet(const Course& course, bool direct, const std::optional<std::string>& scratch,
        Allowance& allowance);

  // As Canvas::touch().
  void touch();
  void begin(std::int64_t layer);
  // The box is made of whole tiles.
  void put(const Box& box, const Values& values);
  // Takes the frames before `end` from the store.
  void load(std::int64_t end, Workspace& workspace);
  // A canvas on which the chunk `part` has the frames before `end`, and fill in place of the rest.
  // Threads may ask for different chunks at once.
  Canvas& gather(const Box& part, std::int64_t end, Desk& desk);

 private:
  // Visits the frames [first, last) within `part`.
  void for_each_piece(const Box& part, std::int64_t first, std::int64_t last,
                      FunctionRef<void(const Box&)> visit) const;
  std::uint64_t place_of(const Box& tile) const;

  const Course& course_;
  const Canvas::Style style_;
  const Dims tile_;
  std::int64_t layer_ = 0;
  std::optional<Canvas> canvas_;
  std::optional<os::File> file_;
  Buffer outgoing_;  // One tile.
};

}  // namespace headrace
