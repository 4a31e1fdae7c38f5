#include "support/scratch.h"

#include <fcntl.h>

#include <fstream>
#include <sstream>

#include "os/descriptor.h"

namespace fairfeed::test {

std::string contents_of(const std::filesystem::path& file) {
  std::ostringstream contents;
  contents << std::ifstream{file}.rdbuf();
  return contents.str();
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string{text}};
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

void Scratch::write(const std::string& name, std::string_view bytes) const {
  os::write_all(os::open_file(path() / name, O_WRONLY | O_CREAT | O_TRUNC).get(), bytes);
}

}  // namespace fairfeed::test
