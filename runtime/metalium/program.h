// A program, read from the text that the compiler embeds. builtins/src/tenstorrent/program.rs has its format.
#pragma once
#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "protocol.h"

namespace docc {

enum class Unit { Scalar, Vector, Matrix };

struct CircularBuffer {
  uint32_t number, page_bytes, pages;
};

struct Program {
  Unit unit = Unit::Scalar;
  std::vector<CircularBuffer> buffers;
  bool prints = false;
  std::string source;

  // `prelude` is the text of versions.h.
  Program(const std::string &prelude, const std::string &library, const std::string &text) {
    std::istringstream lines(text);
    std::string line;
    std::getline(lines, line);
    if (line == "// docc program 1 vector")
      unit = Unit::Vector;
    else if (line == "// docc program 1 matrix")
      unit = Unit::Matrix;
    else if (line != "// docc program 1 scalar")
      throw std::runtime_error("the program's format is of a later docc");
    source = "#define DOCC_DRAM_PAGE_BYTES " + std::to_string(DOCC_DRAM_PAGE_BYTES) + "\n";
    while (std::getline(lines, line))
      read_directive(line);
    source += prelude + library + text;
  }

  // Metalium tells kernels apart by their source, so all that configures one is in that.
  std::string kernel(const std::string &role) const { return "#define DOCC_" + role + "\n" + source; }

private:
  void read_directive(const std::string &line) {
    std::istringstream words(line);
    std::string mark, directive;
    words >> mark >> directive;
    if (mark != "//")
      return;
    if (CircularBuffer one; directive == "buffer" && words >> one.number >> one.page_bytes >> one.pages)
      buffers.push_back(one);
    else if (directive == "define")
      source += "#" + line.substr(3) + "\n";
    else if (directive == "format")
      prints = true;
  }
};

} // namespace docc
