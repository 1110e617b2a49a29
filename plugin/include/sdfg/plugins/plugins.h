// docc's plugins in C++20: a shared library defines `register_docc_plugin`, and links sdfg::opt.
//
// These headers only wrap the C ABI, so a plugin may use any compiler and standard library.
#pragma once

#include <sdfg/plugins/callback.h>
#include <sdfg/plugins/context.h>
#include <sdfg/plugins/handles.h>
#include <sdfg/structured_sdfg.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

namespace sdfg::plugins {

// A replacement and its helpers, or nothing.
using Answer = std::list<std::unique_ptr<StructuredSDFG>>;

// Made from a function that takes a mangled name and returns an `Answer`, or, to see options and
// the signature too, from one that takes a `Lookup &`.
class LookupCallback {
public:
  LookupCallback() = default;
  LookupCallback(std::nullptr_t) {}

  template <class Function>
    requires std::invocable<Function &, std::string> || std::invocable<Function &, Lookup &>
  LookupCallback(Function function) {
    if constexpr (!std::invocable<Function &, std::string>) {
      callback_ = std::move(function);
    } else if (std::function<Answer(const std::string &)> by_name = std::move(function)) {
      callback_ = [find = std::move(by_name)](Lookup &lookup) {
        for (const std::unique_ptr<StructuredSDFG> &sdfg : find(lookup.name())) {
          if (!sdfg) return lookup.fail("its answer for `" + lookup.name() + "` has a null SDFG");
          lookup.answer(*sdfg);
        }
      };
    }
  }

private:
  Callback<Lookup> callback_;
};

// A `docc_plugin`. The strings must outlive the call, as literals do.
struct Plugin {
  std::uint32_t abi_version = DOCC_ABI_VERSION;
  // Set it to LLVM_VERSION_MAJOR to call LLVM's C API.
  std::uint32_t llvm_major = 0;
  const char *name = nullptr;
  const char *version = nullptr;
  const char *description = nullptr;
  // Both callbacks are required.
  Callback<Context> register_plugin_callback = {};
  LookupCallback sdfg_lookup = {};
  void *reserved[8] = {};
};

// Being trivially copyable, it is returned as C returns a `docc_plugin`.
static_assert(std::is_trivially_copyable_v<Plugin> && std::is_standard_layout_v<Plugin>);
static_assert(sizeof(Plugin) == sizeof(docc_plugin) && alignof(Plugin) == alignof(docc_plugin));
#define SDFG_SAME_FIELD(field)                                                                     \
  static_assert(offsetof(Plugin, field) == offsetof(docc_plugin, field) &&                         \
                sizeof(Plugin::field) == sizeof(docc_plugin::field))
SDFG_SAME_FIELD(abi_version);
SDFG_SAME_FIELD(llvm_major);
SDFG_SAME_FIELD(name);
SDFG_SAME_FIELD(version);
SDFG_SAME_FIELD(description);
SDFG_SAME_FIELD(register_plugin_callback);
SDFG_SAME_FIELD(sdfg_lookup);
SDFG_SAME_FIELD(reserved);
#undef SDFG_SAME_FIELD

} // namespace sdfg::plugins

// The layout is C's, as asserted above. The warning stays off for the plugin's own definition.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wreturn-type-c-linkage"
#endif

extern "C" __attribute__((visibility("default"))) sdfg::plugins::Plugin register_docc_plugin();
