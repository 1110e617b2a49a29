// The card's DRAM, as the data-movement cores reach it. An address has its buffer's place in every
// bank as its high word, and an offset into the buffer as its low word.
#ifndef DOCC_COMPUTE
namespace docc {

// A transfer's two addresses must be congruent to these moduli. Its length is free.
constexpr u32 READ_ALIGNMENT = 32, WRITE_ALIGNMENT = 16;

constexpr u32 LINE = 256, LINES = 64;
// In a core's workspace: a cache of DRAM, its tags, room to realign a page, and then the stack.
constexpr u32 TAGS = LINE * LINES, STAGING = TAGS + 8 * LINES;
static_assert(STAGING + DOCC_MOST_PAGE_BYTES + READ_ALIGNMENT + DOCC_STACK_BYTES <= DOCC_WORKSPACE_BYTES);
static u32 workspace;

template <class T> struct __attribute__((may_alias)) Cell { T value; };
template <class T> inline T &local(std::uintptr_t address) { return reinterpret_cast<Cell<T> *>(address)->value; }

// The compiler does not know that the network reads and writes L1.
inline void fence() { asm volatile("" ::: "memory"); }

inline u64 on_network(u64 address) {
  const InterleavedAddrGen<true> buffer{.bank_base_address = u32(address >> 32), .page_size = DOCC_DRAM_PAGE_BYTES};
  return buffer.get_noc_addr(u32(address) / DOCC_DRAM_PAGE_BYTES, u32(address) % DOCC_DRAM_PAGE_BYTES);
}

inline u32 in_one_page(u64 address, u32 bytes) {
  return least<u32>(bytes, DOCC_DRAM_PAGE_BYTES - u32(address) % DOCC_DRAM_PAGE_BYTES);
}

__attribute__((noinline)) inline void start_reading(u32 to, u64 from, u32 bytes) {
  fence();
  for (u32 part; bytes; to += part, from += part, bytes -= part)
    noc_async_read(on_network(from), to, part = in_one_page(from, bytes));
}

__attribute__((noinline)) inline void start_writing(u64 to, u32 from, u32 bytes) {
  // A load waits for the stores before it, which the network's registers do not.
  asm volatile("" ::"r"(*reinterpret_cast<volatile u8 *>(std::uintptr_t(from + bytes - 1))) : "memory");
  for (u32 part; bytes; to += part, from += part, bytes -= part)
    noc_async_write(from, on_network(to), part = in_one_page(to, bytes));
}

inline void finish_reading() { noc_async_read_barrier(), fence(); }
inline void finish_writing() { noc_async_write_barrier(), fence(); }

// Iterations are independent, so a line may be stale only in bytes that this core does not read.
__attribute__((noinline)) inline u32 cached(u64 address) {
  const u32 number = u32(address) / LINE, buffer = address >> 32;
  const u32 slot = (number + number / LINES + buffer / DOCC_DRAM_PAGE_BYTES * 11) % LINES;
  const u32 line = workspace + slot * LINE;
  u64 &tag = local<u64>(workspace + TAGS + 8 * slot);
  if (tag != address / LINE) {
    tag = address / LINE;
    finish_writing();
    start_reading(line, tag * LINE, LINE);
    finish_reading();
  }
  return line + u32(address) % LINE;
}

// These two take naturally aligned addresses. A store sends out just its own bytes.
template <class T> inline T load(u64 address) { return local<T>(cached(address)); }

template <class T> inline void store(u64 address, T value) {
  const u32 copy = cached(address);
  local<T>(copy) = value;
  start_writing(address, copy, sizeof(T));
}

template <class T> inline T load(u8 *address) { return local<T>(std::uintptr_t(address)); }
template <class T> inline void store(u8 *address, T value) { local<T>(std::uintptr_t(address)) = value; }

template <class T, class Address> T load_unaligned(Address address) {
  T value = 0;
  for (u32 byte = 0; byte < sizeof(T); byte++)
    value |= T(load<u8>(address + byte)) << 8 * byte;
  return value;
}

template <class T, class Address> void store_unaligned(Address address, T value) {
  for (u32 byte = 0; byte < sizeof(T); byte++)
    store<u8>(address + byte, value >> 8 * byte);
}

template <class To> void fill_bytes(To to, u8 value, i64 bytes) {
  for (i64 byte = 0; byte < bytes; byte++)
    store<u8>(to + byte, value);
}

template <class To, class From> void move_bytes(To to, From from, i64 bytes) {
  const bool backwards = u64(to) > u64(from);
  for (i64 step = 0; step < bytes; step++) {
    const i64 byte = backwards ? bytes - 1 - step : step;
    store<u8>(to + byte, load<u8>(from + byte));
  }
}

template <class T> inline T &lane_of(u32 page, u32 lane) { return local<T>(page + lane * sizeof(T)); }

template <class T> inline void copy_lanes(u32 to, u32 from, u32 count) {
  for (u32 lane = 0; lane < count; lane++)
    lane_of<T>(to, lane) = lane_of<T>(from, lane);
}

// Starts to fill a span of a page with elements that lie `stride` bytes apart.
template <class T> __attribute__((noinline)) void gather(u32 page, Span span, u64 from, i64 stride) {
  const u32 to = page + span.lane * sizeof(T), bytes = span.count * sizeof(T);
  if (stride != sizeof(T)) {
    for (u32 lane = 0; lane < span.count; lane++, from += stride)
      lane_of<T>(to, lane) = load<T>(from);
  } else if ((to - u32(from)) % READ_ALIGNMENT == 0) {
    start_reading(to, from, bytes);
  } else {
    const u32 staged = workspace + STAGING + u32(from) % READ_ALIGNMENT;
    start_reading(staged, from, bytes);
    finish_reading();
    copy_lanes<T>(to, staged, span.count);
  }
}

template <class T> __attribute__((noinline)) void scatter(u32 page, Span span, u64 to, i64 stride) {
  const u32 from = page + span.lane * sizeof(T), bytes = span.count * sizeof(T);
  if (stride != sizeof(T)) {
    for (u32 lane = 0; lane < span.count; lane++, to += stride)
      store<T>(to, lane_of<T>(from, lane));
  } else if ((from - u32(to)) % WRITE_ALIGNMENT == 0) {
    start_writing(to, from, bytes);
  } else {
    const u32 staged = workspace + STAGING + u32(to) % WRITE_ALIGNMENT;
    finish_writing();
    copy_lanes<T>(staged, from, span.count);
    start_writing(to, staged, bytes);
  }
}

// The two ends of a circular buffer.
inline u32 page_to_fill(u32 buffer, u32 count = 1) { return cb_reserve_back(buffer, count), fence(), get_write_ptr(buffer); }
inline void hand_on(u32 buffer, u32 count = 1) { fence(), cb_push_back(buffer, count); }
inline u32 page_to_use(u32 buffer, u32 count = 1) { return cb_wait_front(buffer, count), fence(), get_read_ptr(buffer); }
inline void hand_back(u32 buffer, u32 count = 1) { fence(), cb_pop_front(buffer, count); }

// Runs a kernel's body. A core's own stack may be as small as 256 bytes, and nothing guards its end.
inline void run_in_workspace(u32 buffer, void (*body)()) {
  workspace = get_write_ptr(buffer);
  for (u32 slot = 0; slot < LINES; slot++)
    local<u64>(workspace + TAGS + 8 * slot) = ~u64(0);
#ifdef __riscv
  asm volatile("mv s1, sp; mv sp, %0; jalr %1; mv sp, s1" ::"r"(workspace + DOCC_WORKSPACE_BYTES), "r"(body)
               : "memory", "ra", "s1", "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "t0", "t1", "t2", "t3",
                 "t4", "t5", "t6");
#else
  body();
#endif
  finish_writing();
}

} // namespace docc
#endif
