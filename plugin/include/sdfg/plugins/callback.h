// Turns a C++ callable into a callback of docc's C ABI, which no exception may cross.
#pragma once

// The entry point gets a C++ return type, in <sdfg/plugins/plugins.h>.
#if defined(DOCC_PLUGIN_H) && !defined(DOCC_NO_ENTRY_DECLARATION)
#error "include <sdfg/plugins/plugins.h> before <docc/plugin.h>"
#endif
#ifndef DOCC_NO_ENTRY_DECLARATION
#define DOCC_NO_ENTRY_DECLARATION
#endif
#include <docc/plugin.h>

#include <sdfg/detail.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <utility>

namespace sdfg::plugins {

// What every callback is given. It dies when the callback returns.
template <class RawHandle, class RawCallbackType> class Handle {
public:
  using Raw = RawHandle;
  using RawCallback = RawCallbackType;

  explicit Handle(Raw *raw) : raw_(raw) {}
  Handle(const Handle &) = delete;
  Handle &operator=(const Handle &) = delete;

  Raw *raw() const { return raw_; }

  // What -docc-tune selects. While a plugin registers, this is empty and no option is set.
  std::string target() const { return raw_->call.target; }
  // The last value of -docc-`name`. A switch that is given has an empty one.
  std::optional<std::string> option(const std::string &name) const {
    const char *value = raw_->call.option(&raw_->call, detail::c_string(name));
    return value ? std::optional<std::string>(value) : std::nullopt;
  }
  std::int64_t integer_option(const std::string &name, std::int64_t otherwise) const {
    return raw_->call.integer_option(&raw_->call, detail::c_string(name), otherwise);
  }
  double real_option(const std::string &name, double otherwise) const {
    return raw_->call.real_option(&raw_->call, detail::c_string(name), otherwise);
  }
  // Stops the compilation once the callback has returned. So does throwing.
  void fail(const std::string &message) const { raw_->call.fail(&raw_->call, message.c_str()); }

private:
  Raw *raw_;
};

// The trampoline of a callback whose data is a `std::function<void(Given &)>`.
template <class Given> void trampoline(void *data, typename Given::Raw *raw) {
  Given given(raw);
  try {
    (*static_cast<std::function<void(Given &)> *>(data))(given);
  } catch (const std::exception &error) {
    given.fail(std::string("a callback threw an exception: ") + error.what());
  } catch (...) {
    given.fail("a callback threw an exception that is no std::exception");
  }
}

// A trampoline and its data. It is null if made from nothing, null or an empty `std::function`.
template <class Given> class Callback {
public:
  Callback() = default;
  Callback(std::nullptr_t) {}

  template <std::invocable<Given &> Function> Callback(Function function) {
    // It is never freed: docc never unloads a plugin, and may call it until the process ends.
    if (std::function<void(Given &)> held = std::move(function)) {
      raw_ = {&trampoline<Given>, new std::function<void(Given &)>(std::move(held))};
    }
  }

  typename Given::RawCallback raw() const { return raw_; }

private:
  typename Given::RawCallback raw_ = {};
};

} // namespace sdfg::plugins
