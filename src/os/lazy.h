// Calls the functions of a shared library that is loaded only when the first of them is called.
//
// libcurl, libpq, libmicrohttpd and PAM bring some 35 other libraries with them. Loading those takes several
// times as long as all else that a short command does.
#pragma once

#include <atomic>

namespace fairfeed::os {

/// Returns a symbol's address, loading its library if needed. Throws std::runtime_error if either is missing.
void* find_symbol(const char* library, const char* name);

/// This gives a function's type without its attributes, which a template argument cannot have.
template <class Function>
Function* plain_type_of(Function* function);

template <class Pointer>
class Lazy {
 public:
  constexpr Lazy(const char* library, const char* name) : library_(library), name_(name) {}

  /// Converts to the function's pointer, so that the object can be called like the function itself.
  operator Pointer() const {
    void* address = address_.load(std::memory_order_acquire);
    if (address == nullptr) address_ = address = find_symbol(library_, name_);
    return reinterpret_cast<Pointer>(address);
  }

 private:
  const char* library_;
  const char* name_;
  mutable std::atomic<void*> address_ = nullptr;
};

/// Within the current namespace, makes `name` stand for the library's function of that name.
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a name
#define FAIRFEED_LAZY(library, name) \
  inline constinit const os::Lazy<decltype(os::plain_type_of(::name))> name { library, #name }
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace fairfeed::os
