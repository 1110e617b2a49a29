// The product of two row-major `float` matrices whose sides are whole tiles. Each page is a block of
// the result, of up to ROWS by COLUMNS tiles, which stays in the destination registers throughout.
namespace docc {

template <u32 ROWS, u32 COLUMNS> struct Matrices {
  static constexpr u32 SIDE = 32, FACE = 16, TILE_BYTES = SIDE * SIDE * 4;
  enum { LEFT, RIGHT, RESULT = DOCC_FIRST_OUTPUT };

  const u64 left = argument(3), right = argument(4), result = argument(5);
  // In tiles.
  const u32 height = argument(6), width = argument(7), depth = argument(8);
  u32 row = 0, column = 0, rows = 0, columns = 0;

  template <class Visit> void for_each_block(Visit visit) {
    for (Pages pages; pages.next_block();)
      while (pages.next_page()) {
        const Run run = pages.first_run();
        row = run.row * ROWS, rows = least(ROWS, height - row);
        column = run.column * COLUMNS, columns = least(COLUMNS, width - column);
        visit();
      }
  }

#ifdef DOCC_COMPUTE
  void compute() {
    docc_start_matrix_unit(LEFT, RIGHT, RESULT);
    for_each_block([&] {
      tile_regs_acquire();
      for (u32 step = 0; step < depth; step++) {
        cb_wait_front(LEFT, ROWS), cb_wait_front(RIGHT, COLUMNS);
        for (u32 tile = 0; tile < rows * columns; tile++)
          docc_multiply_tiles(LEFT, RIGHT, tile / columns, tile % columns, tile);
        cb_pop_front(LEFT, ROWS), cb_pop_front(RIGHT, COLUMNS);
      }
      tile_regs_commit();
      tile_regs_wait();
      cb_reserve_back(RESULT, ROWS * COLUMNS);
      for (u32 tile = 0; tile < rows * columns; tile++)
        pack_tile(tile, RESULT);
      cb_push_back(RESULT, ROWS * COLUMNS);
      tile_regs_release();
    });
  }
#else
  // In L1 a tile is four faces, each of them row-major.
  template <class Move> static void move_tile(u32 tile, u64 matrix, u32 across, u32 down, u32 along, Move move) {
    for (u32 line = 0; line < SIDE; line++)
      for (u32 half = 0; half < 2; half++) {
        const u32 element = (down * SIDE + line) * across * SIDE + along * SIDE + half * FACE;
        move(tile + ((line / FACE * 2 + half) * FACE + line % FACE) * FACE * 4, matrix + element * 4);
      }
  }

  void read() {
    const auto in = [](u32 to, u64 from) { start_reading(to, from, FACE * 4); };
    for_each_block([&] {
      for (u32 step = 0; step < depth; step++) {
        const u32 lefts = page_to_fill(LEFT, ROWS), rights = page_to_fill(RIGHT, COLUMNS);
        for (u32 tile = 0; tile < rows; tile++)
          move_tile(lefts + tile * TILE_BYTES, left, depth, row + tile, step, in);
        for (u32 tile = 0; tile < columns; tile++)
          move_tile(rights + tile * TILE_BYTES, right, width, step, column + tile, in);
        finish_reading();
        hand_on(LEFT, ROWS), hand_on(RIGHT, COLUMNS);
      }
    });
  }

  void write() {
    const auto out = [](u32 from, u64 to) { start_writing(to, from, FACE * 4); };
    for_each_block([&] {
      const u32 tiles = page_to_use(RESULT, ROWS * COLUMNS);
      for (u32 tile = 0; tile < rows * columns; tile++)
        move_tile(tiles + tile * TILE_BYTES, result, width, row + tile / columns, column + tile % columns, out);
      finish_writing();
      hand_back(RESULT, ROWS * COLUMNS);
    });
  }
#endif
};

} // namespace docc
