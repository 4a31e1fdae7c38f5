#include "text/decoder.h"

#include <iconv.h>

#include <cerrno>
#include <system_error>

namespace fairfeed::text {

Decoder::Decoder(const char* encoding) : iconv_(::iconv_open("UTF-8", encoding), ::iconv_close) {
  if (reinterpret_cast<std::intptr_t>(iconv_.get()) == -1)
    throw std::system_error(errno, std::generic_category(), std::string{"cannot read "} + encoding);
}

bool Decoder::decode(std::string& bytes, std::string& utf8) {
  std::size_t unread = bytes.size();
  std::size_t room = 3 * unread;  // one input byte becomes at most three in UTF-8
  utf8.resize(utf8.size() + room);
  char* from = bytes.data();
  char* to = utf8.data() + utf8.size() - room;
  const bool is_valid = ::iconv(iconv_.get(), &from, &unread, &to, &room) != SIZE_MAX || errno == EINVAL;
  utf8.resize(utf8.size() - room);
  bytes.erase(0, bytes.size() - unread);
  return is_valid;
}

}  // namespace fairfeed::text
