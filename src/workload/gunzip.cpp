#include "workload/gunzip.h"

#include <zlib.h>

#include <algorithm>
#include <memory>
#include <new>
#include <string>
#include <utility>

namespace fairfeed::workload {
namespace {

constexpr std::size_t packed_chunk = std::size_t{64} * 1024;
constexpr int gzip_only = 16 + MAX_WBITS;

class Inflater {
 public:
  Inflater(std::string_view start, ReadBytes rest) : packed_(start), rest_(std::move(rest)) {
    if (inflateInit2(&stream_, gzip_only) != Z_OK) throw std::bad_alloc();
    offer(packed_.size());
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  std::size_t read(std::span<char> buffer) {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = static_cast<uInt>(buffer.size());
    while (stream_.avail_out == buffer.size()) {
      if (status_ != Z_OK && status_ != Z_STREAM_END && status_ != Z_BUF_ERROR) {
        throw DamagedGzip("the gzip file is damaged at or before this line; get it again");
      }
      const bool starved = stream_.avail_in == 0 && !fetch();
      if (status_ == Z_STREAM_END) {
        if (starved) break;
        if (!start_next_member()) continue;
      }
      status_ = inflate(&stream_, Z_NO_FLUSH);
      if (starved && status_ == Z_BUF_ERROR) {
        throw DamagedGzip("the gzip file is truncated: it ends here, before its end mark; get it again");
      }
    }
    return buffer.size() - stream_.avail_out;
  }

 private:
  void offer(std::size_t size) {
    stream_.next_in = reinterpret_cast<Bytef*>(packed_.data());
    stream_.avail_in = static_cast<uInt>(size);
  }

  bool fetch() {
    packed_.resize(packed_chunk);
    offer(rest_(packed_));
    return stream_.avail_in > 0;
  }

  // Starts on the next concatenated gzip file, after skipping the zeros with which tapes and tar pad a file.
  bool start_next_member() {
    for (; stream_.avail_in > 0 && *stream_.next_in == 0; ++stream_.next_in) --stream_.avail_in;
    return stream_.avail_in > 0 && inflateReset(&stream_) == Z_OK;
  }

  z_stream stream_{};
  int status_ = Z_OK;
  std::string packed_;
  ReadBytes rest_;
};

}  // namespace

ReadBytes gunzip(std::string_view start, ReadBytes rest) {
  return [inflater = std::make_shared<Inflater>(start, std::move(rest))](std::span<char> buffer) {
    return inflater->read(buffer);
  };
}

}  // namespace fairfeed::workload
