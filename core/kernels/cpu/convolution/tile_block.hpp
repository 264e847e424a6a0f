// Some neighbouring tiles that are multiplied together, and their order as the items of a matrix.
//
// Along each axis, only a tile's last output depends on the point at infinity. So a tile that
// reaches past the bottom of the image needs no product for its last row of points, and one that
// reaches past the right side none for its last column. With 4 x 4 tiles, that is a sixth of the
// products of a 7 x 7 image. Items are ordered so that those which need a point are consecutive.
#pragma once

#include <array>

#include "kernels/cpu/convolution/images.hpp"

namespace hr::cpu {

struct TileAxis {
  int64_t tiles;   // In an image.
  int64_t points;  // Of a tile.
  bool overhangs;  // Whether the last tile reaches past the image.
};

class TileBlock {
 public:
  // The side past which a tile reaches, in the order of the items.
  enum Overhang : uint8_t { right, none, bottom, both };
  using Items = std::array<int64_t, 4>;  // An item for each Overhang.

  TileBlock(TileAxis down, TileAxis across, Range tiles)
      : down_(down), across_(across), tiles_(tiles) {
    const Items before = counts(tiles.first);
    const Items through = counts(tiles.end());
    for (int kind = 1; kind <= both; ++kind) {
      firsts_[kind] = firsts_[kind - 1] + through[kind - 1] - before[kind - 1];
    }
  }

  Range tiles() const { return tiles_; }
  int64_t size() const { return tiles_.size; }

  // The first item of each kind. Those of one kind follow in the order of their tiles.
  Items firsts() const { return firsts_; }

  Overhang overhang(int64_t row, int64_t column) const {
    const bool past_right = across_.overhangs && column == across_.tiles - 1;
    if (down_.overhangs && row == down_.tiles - 1) return past_right ? both : bottom;
    return past_right ? right : none;
  }

  Range items_that_need(int64_t point) const {
    const bool last_row = point >= (down_.points - 1) * across_.points;
    const bool last_column = point % across_.points == across_.points - 1;
    const int64_t first = last_column ? firsts_[none] : 0;
    const int64_t end = last_row ? firsts_[bottom] : (last_column ? firsts_[both] : size());
    return {first, end - first};
  }

 private:
  // How many of each kind there are among the first `tiles` of the batch.
  Items counts(int64_t tiles) const {
    const int64_t per_image = down_.tiles * across_.tiles;
    const int64_t images = tiles / per_image;
    const int64_t begun = std::max<int64_t>(0, tiles % per_image - (per_image - across_.tiles));
    const int64_t corners = down_.overhangs && across_.overhangs ? images : 0;
    const int64_t rights = across_.overhangs ? tiles / across_.tiles - corners : 0;
    const int64_t bottoms = down_.overhangs ? images * across_.tiles + begun - corners : 0;
    return {rights, tiles - rights - bottoms - corners, bottoms, corners};
  }

  TileAxis down_;
  TileAxis across_;
  Range tiles_;
  Items firsts_{};
};

}  // namespace hr::cpu
