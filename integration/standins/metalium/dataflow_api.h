// What a data-movement kernel calls, for kernels that are compiled for the host. versions.h defines it.
#pragma once
#include <cstdint>

namespace standin {
uint32_t argument(uint32_t number);
void print(const char *text);
void print(uint32_t word);
uint64_t locate(uint32_t place, uint32_t page_bytes, uint32_t page, uint32_t offset);
} // namespace standin

template <class T> T get_arg_val(uint32_t number) { return standin::argument(number); }

template <bool DRAM> struct InterleavedAddrGen {
  uint32_t bank_base_address, page_size;
  uint64_t get_noc_addr(uint32_t page, uint32_t offset) const {
    return standin::locate(bank_base_address, page_size, page, offset);
  }
};

void noc_async_read(uint64_t from, uint32_t to, uint32_t bytes);
void noc_async_write(uint32_t from, uint64_t to, uint32_t bytes);
void noc_async_read_barrier();
void noc_async_write_barrier();

void cb_reserve_back(uint32_t buffer, uint32_t pages);
void cb_push_back(uint32_t buffer, uint32_t pages);
void cb_wait_front(uint32_t buffer, uint32_t pages);
void cb_pop_front(uint32_t buffer, uint32_t pages);
uint32_t get_write_ptr(uint32_t buffer);
uint32_t get_read_ptr(uint32_t buffer);

extern "C" void kernel_main();
