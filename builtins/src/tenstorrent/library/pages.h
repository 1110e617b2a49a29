// A launch's points are numbered row by row, and cut into pages. Neighbouring pages make a block, and
// the cores take the blocks in turn. So results do not depend on how many cores a card has.
namespace docc {

// The worker passes these three words, and then the launch's arguments in two words each.
enum { CORE, CORES, BLOCKS, FIRST_ARGUMENT };

inline u64 argument(u32 number) {
  const u32 word = FIRST_ARGUMENT + 2 * number;
  return get_arg_val<u32>(word) | u64(get_arg_val<u32>(word + 1)) << 32;
}

// Removes the lowest digit.
inline i64 take_digit(i64 &number, i64 radix) {
  const i64 rest = quotient(number, radix), digit = number - rest * radix;
  number = rest;
  return digit;
}

// Points of a page that are iterations, with the inner counter at the first.
struct Span {
  i64 begin;
  u32 lane, count;
};

// The points of a page that lie in one row.
struct Run {
  i64 row, column, width;
  u32 lane, lanes;

  u32 count() const { return least<i64>(width - column, lanes - lane); }
  void advance() { lane += count(), row++, column = 0; }

  // The inner counter is `first` in column 0, and runs from `start` to `end` in this row.
  Span within(i64 first, i64 start, i64 end) const {
    const i64 own = first + column, begin = greatest(own, start);
    return {begin, lane + u32(begin - own), u32(greatest<i64>(least(own + count(), end) - begin, 0))};
  }
};

struct Pages {
  const i64 points = argument(0), width = argument(1), length = argument(2);
  u32 block = get_arg_val<u32>(CORE) - get_arg_val<u32>(CORES);
  i64 page = 0, end = 0;

  bool next_block() {
    const u32 blocks = get_arg_val<u32>(BLOCKS);
    const i64 pages = quotient(points + length - 1, length);
    block += get_arg_val<u32>(CORES);
    page = quotient(pages * block, blocks) - 1;
    end = quotient(pages * (block + 1), blocks);
    return block < blocks;
  }

  bool next_page() { return ++page < end; }

  Run first_run() const {
    i64 row = page * length;
    const u32 lanes = least(length, points - row);
    const i64 column = take_digit(row, width);
    return {row, column, width, 0, lanes};
  }
};

} // namespace docc
