// What the other headers share. Nothing here is for plugins.
#pragma once

#include <docc/sdfg.h>
#include <sdfg/exceptions.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// An enumeration whose `to_string` gives an enumerator in lower case, as the C library spells it.
#define SDFG_NAMED_ENUM(Name, ...)                                                                 \
  enum class Name { __VA_ARGS__ };                                                                 \
  inline std::string to_string(Name value) {                                                       \
    return ::sdfg::detail::enumerator(#__VA_ARGS__, static_cast<std::size_t>(value));              \
  }

namespace sdfg::detail {

inline std::string enumerator(std::string_view list, std::size_t index) {
  std::string name;
  std::size_t position = 0;
  for (char letter : list) {
    if (letter == ',') {
      position++;
    } else if (position == index && letter != ' ') {
      name += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
  }
  return name;
}

template <class T> std::string list(const std::vector<T> &items) {
  std::string all;
  for (std::size_t i = 0; i < items.size(); i++) all.append(i ? ", " : "").append(items[i].text());
  return all;
}

inline const char *c_string(const std::string &text) {
  if (text.find('\0') != text.npos) throw InvalidSDFGException("a string has a NUL in it");
  return text.c_str();
}

// An argument as C takes it.
template <class T> auto lower(const T &value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return c_string(value);
  } else if constexpr (requires { value.text(); }) {
    return c_string(value.text());
  } else if constexpr (requires { value.raw(); }) {
    return value.raw();
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<std::underlying_type_t<T>>(value);
  } else {
    return value;
  }
}

inline void check(docc_sdfg *sdfg) {
  if (const char *error = docc_sdfg_error(sdfg)) throw InvalidSDFGException(error);
}

// Calls a function of the C library, and throws its error.
template <class Result, class... Parameters, class... Arguments>
Result call(Result (*function)(docc_sdfg *, Parameters...), docc_sdfg *sdfg,
            const Arguments &...arguments) {
  if constexpr (std::is_void_v<Result>) {
    function(sdfg, lower(arguments)...);
    check(sdfg);
  } else {
    Result result = function(sdfg, lower(arguments)...);
    check(sdfg);
    return result;
  }
}

} // namespace sdfg::detail
