// The vector unit. It sees a tile in the destination registers as 32 rows of 32 lanes.
namespace docc {

constexpr u32 ROWS = 32;

#ifdef TRISC_MATH
using sfpi::dst_reg;
using sfpi::vFloat;

sfpi_inline vFloat number(u32 bits) { return sfpi::reinterpret<vFloat>(sfpi::vUInt(bits)); }

template <int which> __attribute__((noinline)) void set_constant(u32 bits) {
  if constexpr (which == 0)
    sfpi::vConstIntPrgm0 = int(bits);
  else if constexpr (which == 1)
    sfpi::vConstIntPrgm1 = int(bits);
  else
    sfpi::vConstIntPrgm2 = int(bits);
}
#endif

#ifdef DOCC_COMPUTE
// Each input's next tile goes to the slot of its own number.
inline void take_tiles(u32 inputs) {
  for (u32 input = 0; input < inputs; input++) {
    cb_wait_front(input, 1);
    copy_tile(input, 0, input);
    cb_pop_front(input, 1);
  }
}

// Slots from `first` on go to the outputs.
inline void give_tiles(u32 first, u32 outputs) {
  tile_regs_commit();
  tile_regs_wait();
  for (u32 output = 0; output < outputs; output++) {
    cb_reserve_back(DOCC_FIRST_OUTPUT + output, 1);
    pack_tile(first + output, DOCC_FIRST_OUTPUT + output);
    cb_push_back(DOCC_FIRST_OUTPUT + output, 1);
  }
  tile_regs_release();
}
#else
// Fills the two pages of a buffer in turn with 1 in the lanes that are iterations, and 0 in the others.
struct Mask {
  static constexpr u32 LANES = ROWS * 32;
  u32 filled = 0, turn = 0;
  // Most pages are whole, and so stay as they are.
  bool is_whole[2] = {};

  void fill(u32 page, u32 end, u32 value) {
    for (; filled < end; filled++)
      lane_of<u32>(page, filled) = value;
  }

  void add(u32 page, Span span) {
    filled = is_whole[turn] && span.count == LANES ? LANES : filled;
    fill(page, span.lane, 0);
    fill(page, span.lane + span.count, power_of_two<u32>(0));
    is_whole[turn] = span.count == LANES;
  }

  void finish(u32 page) {
    is_whole[turn] &= filled == LANES;
    fill(page, LANES, 0);
    filled = 0, turn ^= 1;
  }
};

// A tile's first row of lanes is its first 32 even elements.
inline u32 fold_first_row(u32 tile, u32 (*fold)(u32, u32)) {
  u32 total = lane_of<u32>(tile, 0);
  for (u32 lane = 1; lane < 32; lane++)
    total = fold(total, lane_of<u32>(tile, 2 * lane));
  return total;
}
#endif

} // namespace docc
