#include "os/lazy.h"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace fairfeed::os {

void* find_symbol(const char* library, const char* name) {
  void* loaded = ::dlopen(library, RTLD_LAZY);
  if (void* symbol = loaded != nullptr ? ::dlsym(loaded, name) : nullptr) return symbol;
  const std::string cause = ::dlerror();  // NOLINT(concurrency-mt-unsafe): each thread has its own
  throw std::runtime_error("this needs the library " + std::string{library} + "; install it (" + cause + ")");
}

}  // namespace fairfeed::os
