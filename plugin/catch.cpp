// Calls into a plugin. No exception may cross the ABI, and one that does must not reach Rust or
// clang. Each function returns false if there was one, and describes it in `message`.

#include <cstdio>
#include <exception>

#include <docc/plugin.h>

namespace {

template <class Work> bool caught(Work work, char *message, size_t size) {
  try {
    work();
    return false;
  } catch (const std::exception &exception) {
    std::snprintf(message, size, "%s", exception.what());
  } catch (...) {
    std::snprintf(message, size, "it is no std::exception");
  }
  return true;
}

} // namespace

extern "C" {

bool docc_try_entry(docc_plugin (*entry)(), docc_plugin *result, char *message, size_t size) {
  return !caught([&] { *result = entry(); }, message, size);
}

bool docc_try_callback(void (*function)(void *, void *), void *data, void *handle, char *message,
                       size_t size) {
  return !caught([&] { function(data, handle); }, message, size);
}
}
