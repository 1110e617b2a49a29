/* What the runtime and the worker say to each other on a socket. Each request and each reply is one
 * message, followed by its payload. `src/device/card/worker.rs` mirrors this. */
#pragma once
#include <stdint.h>

struct docc_message {
  uint64_t kind;
  uint64_t first, second;
  uint64_t payload_bytes;
};

enum docc_request {
  DOCC_COUNT = 1, /* Takes the protocol's version, and whether kernels may print. Gives the number of cards. */
  DOCC_OPEN,      /* Takes a card's number. Gives its name as the payload. */
  DOCC_ALLOCATE,  /* Takes a size. Gives the address of zeroed memory. */
  DOCC_FREE,      /* Takes that address. */
  DOCC_WRITE,     /* Takes an address, and the bytes as the payload. */
  DOCC_READ,      /* Takes an address and a size. Gives the bytes as the payload. */
  DOCC_COMPILE,   /* Takes the length of a library, and that and a program as the payload. Gives a number. */
  DOCC_LAUNCH,    /* Takes that number, the count of blocks, and the arguments as the payload. Gives the
                   * printed records as the payload. */
};

/* A result is in `first`. The last two have their cause as the payload. */
enum docc_reply { DOCC_DONE = 1, DOCC_FAILED, DOCC_NO_MEMORY };

#define DOCC_PROTOCOL 1
#define DOCC_SOCKET 3
/* An address has its buffer's place in every DRAM bank as its high word, and an offset as its low. */
#define DOCC_DRAM_PAGE_BYTES 4096
