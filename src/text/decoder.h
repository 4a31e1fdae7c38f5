// Turns text in another encoding into UTF-8, with iconv.
#pragma once

#include <memory>
#include <string>

namespace fairfeed::text {

class Decoder {
 public:
  /// `encoding` is one of iconv's names, such as "UTF-16LE". Throws std::system_error if it is unknown.
  explicit Decoder(const char* encoding);

  /// Moves whole characters from the start of `bytes` to the end of `utf8`. An incomplete last character
  /// stays in `bytes`. At an invalid character it stops and returns false.
  bool decode(std::string& bytes, std::string& utf8);

 private:
  std::unique_ptr<void, int (*)(void*)> iconv_;
};

}  // namespace fairfeed::text
