// Takes the place of the worker's versions.h, and so of Metalium and a card. It compiles scalar kernels
// for the host, and is strict: a transfer happens only at its barrier, and a misaligned or stray one
// aborts. DOCC_STANDIN_FAULT makes it fail in one of the ways below.
#include <atomic>
#include <csignal>
#include <cstdio>
#include <dlfcn.h>
#include <memory>
#include <thread>
#include <utility>

#include "dataflow_api.h"
#include "libgcc.h"
#include "program.h"

namespace standin {

constexpr uint32_t L1_BYTES = 1364 << 10, CORES = 56;

struct Ring {
  uint32_t start, page_bytes, pages;
  std::atomic<uint32_t> pushed, popped;
} rings[32];

struct Transfer {
  void *to;
  const void *from;
  uint32_t bytes;
};

std::map<uint32_t, std::weak_ptr<std::vector<uint8_t>>> dram;
std::vector<uint32_t> words;
std::ofstream printed;
thread_local std::vector<Transfer> reads, writes;

void require(bool holds, const char *rule) {
  if (!holds)
    std::fprintf(stderr, "stand-in: %s\n", rule), std::abort();
}

bool fails(const std::string &way) { return getenv("DOCC_STANDIN_FAULT") && way == getenv("DOCC_STANDIN_FAULT"); }

uint32_t argument(uint32_t number) { return words.at(number); }
void print(const char *text) { printed << text << std::flush; }
void print(uint32_t word) { printed << word; }

uint64_t locate(uint32_t place, uint32_t page_bytes, uint32_t page, uint32_t offset) {
  require(page_bytes == DOCC_DRAM_PAGE_BYTES && offset < page_bytes, "pages have one size");
  return uint64_t(place) << 32 | (page * page_bytes + offset);
}

void *in_dram(uint64_t address, uint32_t bytes) {
  const auto buffer = dram.count(address >> 32) ? dram.at(address >> 32).lock() : nullptr;
  require(buffer && uint64_t(uint32_t(address)) + bytes <= buffer->size(), "a transfer stays in its buffer");
  require(address % DOCC_DRAM_PAGE_BYTES + bytes <= DOCC_DRAM_PAGE_BYTES, "a transfer stays in one bank");
  return buffer->data() + uint32_t(address);
}

void *in_l1(uint32_t address, uint32_t bytes) {
  const auto holds = [&](const Ring &ring) {
    return address >= ring.start && address + bytes <= ring.start + ring.page_bytes * ring.pages;
  };
  require(std::any_of(rings, std::end(rings), holds), "a transfer stays in a circular buffer");
  return reinterpret_cast<void *>(uintptr_t(address));
}

void finish(std::vector<Transfer> &transfers) {
  for (const Transfer &one : std::exchange(transfers, {}))
    std::memcpy(one.to, one.from, one.bytes);
}

uint32_t page(uint32_t buffer, uint32_t count) {
  return rings[buffer].start + count % rings[buffer].pages * rings[buffer].page_bytes;
}

} // namespace standin

void noc_async_read(uint64_t from, uint32_t to, uint32_t bytes) {
  standin::require((from - to) % 32 == 0, "a read's addresses are congruent");
  standin::reads.push_back({standin::in_l1(to, bytes), standin::in_dram(from, bytes), bytes});
}
void noc_async_write(uint32_t from, uint64_t to, uint32_t bytes) {
  standin::require((from - to) % 16 == 0, "a write's addresses are congruent");
  standin::writes.push_back({standin::in_dram(to, bytes), standin::in_l1(from, bytes), bytes});
}
void noc_async_read_barrier() { standin::finish(standin::reads); }
void noc_async_write_barrier() { standin::finish(standin::writes); }

void cb_reserve_back(uint32_t buffer, uint32_t pages) {
  for (auto &ring = standin::rings[buffer]; ring.pushed - ring.popped + pages > ring.pages;)
    std::this_thread::yield();
}
void cb_wait_front(uint32_t buffer, uint32_t pages) {
  for (auto &ring = standin::rings[buffer]; ring.pushed - ring.popped < pages;)
    std::this_thread::yield();
}
void cb_push_back(uint32_t buffer, uint32_t pages) { standin::rings[buffer].pushed += pages; }
void cb_pop_front(uint32_t buffer, uint32_t pages) { standin::rings[buffer].popped += pages; }
uint32_t get_write_ptr(uint32_t buffer) { return standin::page(buffer, standin::rings[buffer].pushed); }
uint32_t get_read_ptr(uint32_t buffer) { return standin::page(buffer, standin::rings[buffer].popped); }

namespace docc {

class Card {
public:
  using Buffer = std::pair<uint32_t, std::shared_ptr<std::vector<uint8_t>>>;

  static size_t count(const std::string &print_file) {
    if (!print_file.empty())
      standin::printed.open(print_file);
    return standin::fails("no-card") ? 0 : 1;
  }

  explicit Card(int) {}
  std::string name() const { return "stand-in"; }
  uint32_t cores() const { return standin::CORES; }

  Buffer allocate(size_t bytes) {
    if (standin::fails("no-memory"))
      throw std::bad_alloc();
    const Buffer buffer{next_place += DOCC_DRAM_PAGE_BYTES, std::make_shared<std::vector<uint8_t>>(bytes, 0xdd)};
    standin::dram[buffer.first] = buffer.second;
    return buffer;
  }
  static uint32_t place(const Buffer &buffer) { return buffer.first; }
  void write(Buffer &buffer, const std::vector<uint8_t> &bytes) { *buffer.second = bytes; }
  void read(Buffer &buffer, std::vector<uint8_t> &bytes) { bytes = *buffer.second; }

  void compile(const Program &program) {
    standin::require(program.unit == Unit::Scalar, "only the simulator has the other units");
    for (const char *role : {"READER", "WRITER"})
      kernels[program.kernel(role)] = build(program.kernel(role));
  }

  void run(const Program &program, uint32_t cores, const std::vector<uint32_t> &words) {
    standin::words = words;
    for (uint32_t core = 0; core < cores; core++) {
      standin::words[0] = core;
      lay_out(program);
      std::thread reader(kernels.at(program.kernel("READER")));
      kernels.at(program.kernel("WRITER"))();
      reader.join();
    }
    // After the second launch, when there is something to lose.
    if (++launches == 2 && (standin::fails("dies") || standin::fails("hangs")))
      raise(standin::fails("dies") ? SIGKILL : SIGSTOP);
  }

private:
  // Kernels hold its addresses in 32 bits.
  void *const l1 = mmap(reinterpret_cast<void *>(1 << 28), standin::L1_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  uint32_t next_place = 0, launches = 0;
  std::map<std::string, void (*)()> kernels;

  void lay_out(const Program &program) {
    uint32_t used = 0;
    for (auto &ring : standin::rings)
      ring.pages = ring.pushed = ring.popped = 0;
    for (const auto &[number, bytes, pages] : program.buffers) {
      auto &ring = standin::rings[number];
      ring.start = uintptr_t(l1) + used, ring.page_bytes = bytes, ring.pages = pages;
      used += bytes * pages;
      standin::require(bytes % 32 == 0 && used <= standin::L1_BYTES, "circular buffers are aligned, and fit in L1");
    }
  }

  // The descriptor stays open, so that each library has a path of its own.
  static void (*build(const std::string &source))() {
    const std::string path = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(memfd_create("kernel", 0));
    const std::string command = "clang++-22 -std=c++17 -w -shared -fPIC -nostdlib -fuse-ld=lld -Wl,-Bsymbolic "
                                "-fsanitize=undefined -fsanitize-trap=all -I\"$DOCC_STANDIN_HEADERS\" -xc++ - -o - >" + path;
    FILE *compiler = popen(command.c_str(), "w");
    std::fputs(source.c_str(), compiler);
    void *library = pclose(compiler) == 0 ? dlopen(path.c_str(), RTLD_NOW) : nullptr;
    if (!library)
      throw std::runtime_error("the stand-in cannot build a kernel");
    return reinterpret_cast<void (*)()>(dlsym(library, "kernel_main"));
  }
};

} // namespace docc
