#include "text/composed.h"

#include <cstdlib>
#include <memory>

#include <utf8proc.h>

namespace fairfeed::text {

std::string composed(std::string_view text) {
  const std::string terminated{text};
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> normal{
      utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(terminated.c_str())), &std::free};
  return normal ? std::string{reinterpret_cast<const char*>(normal.get())} : terminated;
}

}  // namespace fairfeed::text
