// The worker: the only code that touches TT-Metalium. It serves one program, as protocol.h says.
//
// It is a process of its own because Metalium needs a newer C++ library than a program may have
// loaded, and because a card that hangs takes its caller with it.
#include <algorithm>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>
#include <optional>
#include <sys/mman.h>
#include <unistd.h>

#include <versions.h>

namespace docc {
namespace {

constexpr size_t MOST_WORDS = 256;

struct Reply {
  uint64_t value = 0;
  std::string payload = {};
};

struct NoMemory : std::runtime_error {
  using runtime_error::runtime_error;
};

// Metalium moves whole buffers, so the host keeps a copy of each.
struct Memory {
  Card::Buffer buffer;
  std::vector<uint8_t> copy;
  enum { CopyIsNewer, Same, CardIsNewer } state = CopyIsNewer;
};

class Worker {
public:
  explicit Worker(std::string prelude) : prelude(std::move(prelude)) {}

  Reply serve(const docc_message &request, const std::string &payload) {
    switch (request.kind) {
    case DOCC_COUNT:
      return {count(request.first, request.second)};
    case DOCC_OPEN:
      return {0, card.emplace(request.first).name()};
    case DOCC_ALLOCATE:
      return {allocate(request.first)};
    case DOCC_FREE:
      memories.erase(request.first >> 32);
      return {};
    case DOCC_WRITE:
      std::copy(payload.begin(), payload.end(), locate(request.first, payload.size()));
      memories.at(request.first >> 32).state = Memory::CopyIsNewer;
      return {};
    case DOCC_READ:
      return {0, {reinterpret_cast<char *>(locate(request.first, request.second)), request.second}};
    case DOCC_COMPILE:
      return {compile(payload.substr(0, request.first), payload.substr(request.first))};
    case DOCC_LAUNCH:
      return {0, launch(programs.at(request.first), request.second, payload)};
    }
    throw std::runtime_error("the worker got a request that it does not know");
  }

private:
  const std::string prelude;
  std::optional<Card> card;
  // By the high word of their addresses.
  std::map<uint32_t, Memory> memories;
  std::vector<Program> programs;
  std::ifstream printed;

  size_t count(uint64_t protocol, bool prints) {
    if (protocol != DOCC_PROTOCOL)
      throw std::runtime_error("the worker was built for another docc");
    std::string file;
    if (prints) {
      file = "/proc/self/fd/" + std::to_string(memfd_create("printed", MFD_CLOEXEC));
      printed.open(file);
    }
    return Card::count(file);
  }

  uint64_t allocate(uint64_t bytes) {
    if (bytes > UINT32_MAX - DOCC_DRAM_PAGE_BYTES)
      throw NoMemory("an array takes over 4 GiB");
    bytes += -bytes % DOCC_DRAM_PAGE_BYTES;
    try {
      Memory memory{card->allocate(bytes), std::vector<uint8_t>(bytes)};
      const uint32_t place = Card::place(memory.buffer);
      memories.emplace(place, std::move(memory));
      return uint64_t(place) << 32;
    } catch (const std::exception &) {
      throw NoMemory("out of memory");
    }
  }

  uint8_t *locate(uint64_t address, uint64_t bytes) {
    Memory &memory = memories.at(address >> 32);
    if (uint32_t(address) + bytes > memory.copy.size())
      throw std::runtime_error("a transfer leaves its buffer");
    if (memory.state == Memory::CardIsNewer) {
      card->read(memory.buffer, memory.copy);
      memory.state = Memory::Same;
    }
    return memory.copy.data() + uint32_t(address);
  }

  size_t compile(const std::string &library, const std::string &text) {
    Program program(prelude, library, text);
    try {
      card->compile(program);
    } catch (const std::exception &error) {
      std::cerr << error.what() << std::endl;
      throw std::runtime_error("a kernel failed to compile");
    }
    programs.push_back(std::move(program));
    return programs.size() - 1;
  }

  std::string launch(const Program &program, uint32_t blocks, const std::string &arguments) {
    // The host polls for each line, so more cores would print no faster.
    const uint32_t cores = program.prints ? 1 : std::min(blocks, card->cores());
    std::vector<uint32_t> words{0, cores, blocks};
    const size_t own = words.size();
    words.resize(own + arguments.size() / 4);
    if (words.size() > MOST_WORDS)
      throw std::runtime_error("a kernel has too many arguments");
    std::memcpy(&words[own], arguments.data(), 4 * (words.size() - own));
    for (auto &[place, memory] : memories) {
      if (memory.state == Memory::CopyIsNewer)
        card->write(memory.buffer, memory.copy);
      memory.state = Memory::CardIsNewer;
    }
    std::cerr << "docc: a launch on " + std::to_string(cores) + " cores\n";
    card->run(program, cores, words);
    return program.prints ? records() : "";
  }

  // The print server lags behind the kernels. The runtime's time limit ends this wait too.
  std::string records() {
    std::string all, line;
    for (bool is_finished = false; !is_finished;) {
      const int letter = printed.get();
      if (letter == EOF) {
        printed.clear();
        usleep(1000);
      } else if (letter != '\n') {
        line += char(letter);
      } else {
        const std::string mark = "docc-record";
        if (const size_t at = line.find(mark); at != line.npos)
          all += line.substr(at + mark.size()) + "\n";
        is_finished = line.find("docc-finished") != line.npos;
        line.clear();
      }
    }
    return all;
  }
};

template <class Move, class Byte> bool move_all(Move move, Byte *bytes, size_t count) {
  for (ssize_t done; count; bytes += done, count -= done)
    if ((done = move(DOCC_SOCKET, bytes, count)) <= 0) {
      if (done == 0 || errno != EINTR)
        return false;
      done = 0;
    }
  return true;
}

// Metalium's messages start with a place in its source, and end with a backtrace.
std::string gist(const std::string &message) {
  const std::string mark = "info:\n";
  const size_t found = message.find(mark), start = found == message.npos ? 0 : found + mark.size();
  return message.substr(start, std::min<size_t>(message.find('\n', start) - start, 200));
}

void serve_all(Worker &worker) {
  for (docc_message request; move_all(::read, reinterpret_cast<char *>(&request), sizeof request);) {
    std::string payload(request.payload_bytes, 0);
    if (!move_all(::read, payload.data(), payload.size()))
      return;
    Reply reply;
    uint64_t kind = DOCC_DONE;
    try {
      reply = worker.serve(request, payload);
    } catch (const std::exception &error) {
      std::cerr << error.what() << std::endl;
      kind = dynamic_cast<const NoMemory *>(&error) ? DOCC_NO_MEMORY : DOCC_FAILED;
      reply.payload = gist(error.what());
    }
    const docc_message head{kind, reply.value, 0, reply.payload.size()};
    if (!move_all(::write, reinterpret_cast<const char *>(&head), sizeof head) ||
        !move_all(::write, reply.payload.data(), reply.payload.size()))
      return;
  }
}

} // namespace
} // namespace docc

// Takes the path of versions.h.
int main(int count, char **arguments) {
  std::ifstream prelude(count == 2 ? arguments[1] : "");
  if (!prelude) {
    std::cerr << "This program is started by docc's runtime." << std::endl;
    return 2;
  }
  docc::Worker worker({std::istreambuf_iterator<char>(prelude), {}});
  docc::serve_all(worker);
}
