// All that differs between releases of TT-Metalium: for the worker, the host API of 0.59; and for
// kernels, whose sources start with this file, the preludes of 0.59 and of 0.81.

#if !defined(DOCC_READER) && !defined(DOCC_WRITER) && !defined(DOCC_COMPUTE)

#include <cstdlib>
#include <dlfcn.h>
#include <mutex>
#include <tt-metalium/device.hpp>
#include <tt-metalium/host_api.hpp>
#include <tt-metalium/tt_metal.hpp>

#include "program.h"

namespace docc {

namespace metal = tt::tt_metal;

// The driver has one socket to a simulator, on which the print server's thread would take the replies
// to another's reads. This stands in front of `tt_SimulationDevice::read_from_device`.
#define DOCC_SIMULATED_READ "_ZN19tt_SimulationDevice16read_from_deviceEN2tt3umd7xy_pairEPvmj"
void read_in_turn(void *, CoreCoord, void *, uint64_t, uint32_t) asm(DOCC_SIMULATED_READ);
void read_in_turn(void *driver, CoreCoord core, void *to, uint64_t from, uint32_t bytes) {
  static const auto read = reinterpret_cast<decltype(&read_in_turn)>(dlsym(RTLD_NEXT, DOCC_SIMULATED_READ));
  static std::mutex turn;
  const std::lock_guard lock(turn);
  read(driver, core, to, from, bytes);
}

class Card {
public:
  using Buffer = std::shared_ptr<metal::Buffer>;

  // Comes first. The first core's debug prints go to `print_file`, unless that is empty.
  static size_t count(const std::string &print_file) {
    // It needs no huge pages, and is the only mode that a simulator has.
    setenv("TT_METAL_SLOW_DISPATCH_MODE", "1", 1);
    if (!print_file.empty()) {
      setenv("TT_METAL_DPRINT_CORES", "(0,0)", 1);
      setenv("TT_METAL_DPRINT_RISCVS", "BR", 1);
      setenv("TT_METAL_DPRINT_FILE", print_file.c_str(), 1);
    }
    return metal::GetNumAvailableDevices();
  }

  explicit Card(int number) : device(metal::CreateDevice(number)) {
    if (device->arch() != tt::ARCH::WORMHOLE_B0)
      throw std::runtime_error("the card is not a Wormhole");
  }
  ~Card() { metal::CloseDevice(device); }

  std::string name() const { return getenv("TT_METAL_SIMULATOR") ? "simulated Wormhole" : "Wormhole"; }
  uint32_t cores() const { return grid().x * grid().y; }

  Buffer allocate(size_t bytes) {
    return metal::CreateBuffer(metal::InterleavedBufferConfig{
        .device = device, .size = bytes, .page_size = DOCC_DRAM_PAGE_BYTES, .buffer_type = metal::BufferType::DRAM});
  }
  static uint32_t place(const Buffer &buffer) { return buffer->address(); }
  void write(Buffer &buffer, const std::vector<uint8_t> &bytes) { metal::detail::WriteToBuffer(*buffer, bytes); }
  void read(Buffer &buffer, std::vector<uint8_t> &bytes) { metal::detail::ReadFromBuffer(*buffer, bytes.data()); }

  // Metalium keeps the binaries for the launches.
  void compile(const Program &program) {
    metal::Program built = build(program, 1, {0});
    metal::detail::CompileProgram(device, built);
  }

  // Each core gets the words, with its own number in place of the first.
  void run(const Program &program, uint32_t cores, const std::vector<uint32_t> &words) {
    metal::Program built = build(program, cores, words);
    metal::detail::LaunchProgram(device, built);
  }

private:
  metal::IDevice *device;

  CoreCoord grid() const { return device->compute_with_storage_grid_size(); }

  metal::Program build(const Program &program, uint32_t count, std::vector<uint32_t> words) {
    const size_t height = grid().y, full = count / height, rest = count % height;
    std::vector<CoreRange> columns;
    if (full)
      columns.push_back({{0, 0}, {full - 1, height - 1}});
    if (rest)
      columns.push_back({{full, 0}, {full, rest - 1}});
    const CoreRangeSet cores(columns);

    metal::Program built = metal::CreateProgram();
    for (const auto &[number, bytes, pages] : program.buffers) {
      metal::CircularBufferConfig config(bytes * pages, {{uint8_t(number), tt::DataFormat::Float32}});
      metal::CreateCircularBuffer(built, cores, config.set_page_size(number, bytes));
    }
    const auto add = [&](const char *role, const auto &config) {
      const auto kernel = metal::CreateKernelFromString(built, program.kernel(role), cores, config);
      for (words[0] = 0; words[0] < count; words[0]++)
        metal::SetRuntimeArgs(built, kernel, CoreCoord{words[0] / height, words[0] % height}, words);
    };
    using Processor = metal::DataMovementProcessor;
    // The writer's core has three times the room for code.
    add("READER", metal::DataMovementConfig{.processor = Processor::RISCV_1, .noc = metal::NOC::RISCV_1_default});
    add("WRITER", metal::DataMovementConfig{.processor = Processor::RISCV_0, .noc = metal::NOC::RISCV_0_default});
    if (program.unit != Unit::Scalar)
      add("COMPUTE", compute_config(program.unit));
    return built;
  }

  static metal::ComputeConfig compute_config(Unit unit) {
    metal::ComputeConfig config{.math_fidelity = MathFidelity::HiFi4, .fp32_dest_acc_en = true};
    if (unit == Unit::Vector) {
      // Eight tiles, which keep all their bits by passing the matrix unit's registers by.
      config.dst_full_sync_en = true;
      config.unpack_to_dest_mode.assign(32, UnpackToDestMode::Default);
      std::fill_n(config.unpack_to_dest_mode.begin(), 8, UnpackToDestMode::UnpackToDestFp32);
    }
    return config;
  }
};

} // namespace docc

#else

#include <cstdint>

static void docc_main();

#if __has_include("api/dataflow/dataflow_api.h")
#define DOCC_METALIUM 81
#else
#define DOCC_METALIUM 59
#endif

#if !defined(DOCC_COMPUTE) && DOCC_METALIUM == 81

#include "api/dataflow/dataflow_api.h"
#include "api/debug/dprint.h"
inline void docc_print_word(uint32_t word) { DPRINT(" {}", word); }
#define DOCC_PRINT_TEXT(text) DPRINT(text)
#define DOCC_PRINT_NEWLINE() DPRINT("\n")

#elif !defined(DOCC_COMPUTE)

#include "dataflow_api.h"
#include "debug/dprint.h"
inline void docc_print_word(uint32_t word) { DPRINT << " " << word; }
#define DOCC_PRINT_TEXT(text) DPRINT << text
#define DOCC_PRINT_NEWLINE() DPRINT << ENDL()

#elif DOCC_METALIUM == 81

#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/matmul.h"
#include "api/compute/tile_move_copy.h"
#ifdef TRISC_MATH
#include "llk_math_eltwise_unary_sfpu_params.h"
template <class Rows> inline void docc_on_vector_unit(Rows rows) {
  _llk_math_eltwise_unary_sfpu_params_(rows, 0, VectorMode::None);
}
#endif
inline void docc_start_vector_unit(uint32_t input, uint32_t output) {
  compute_kernel_hw_startup(input, output);
  copy_init(input);
  add_binary_tile_init();
}
inline void docc_start_matrix_unit(uint32_t left, uint32_t right, uint32_t result) {
  compute_kernel_hw_startup<SrcOrder::Reverse>(left, right, result);
  matmul_init(left, right);
}
inline void docc_multiply_tiles(uint32_t left, uint32_t right, uint32_t row, uint32_t column, uint32_t slot) {
  matmul_tiles(left, right, row, column, slot);
}
void kernel_main() { docc_main(); }

#else

#include "compute_kernel_api/eltwise_binary_sfpu.h"
#include "compute_kernel_api/eltwise_unary/eltwise_unary.h"
#include "compute_kernel_api/matmul.h"
#include "compute_kernel_api/tile_move_copy.h"
#ifdef TRISC_MATH
#include "llk_math_eltwise_unary_sfpu_params.h"
template <class Rows> inline void docc_on_vector_unit(Rows rows) {
  llk_math_eltwise_unary_sfpu_params<false>(rows, 0, int(VectorMode::None));
}
#endif
inline void docc_start_vector_unit(uint32_t input, uint32_t output) {
  init_sfpu(input, output);
  add_binary_tile_init();
}
inline void docc_start_matrix_unit(uint32_t left, uint32_t right, uint32_t result) { mm_init(left, right, result); }
inline void docc_multiply_tiles(uint32_t left, uint32_t right, uint32_t row, uint32_t column, uint32_t slot) {
  matmul_tiles(left, right, row, column, slot, false);
}
namespace NAMESPACE {
void MAIN { docc_main(); }
} // namespace NAMESPACE

#endif

#ifndef DOCC_COMPUTE
void kernel_main() { docc_main(); }

// A record is one line: its format, and two words for each value.
inline void docc_print_begin(uint32_t format) {
  DOCC_PRINT_TEXT("docc-record");
  docc_print_word(format);
}
inline void docc_print_value(uint64_t value) { docc_print_word(value), docc_print_word(value >> 32); }
inline void docc_print_end() { DOCC_PRINT_NEWLINE(); }
inline void docc_print_finish() {
  DOCC_PRINT_TEXT("docc-finished");
  DOCC_PRINT_NEWLINE();
}
#endif

#endif
