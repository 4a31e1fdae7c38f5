#include "store/postgres/wire.h"

#include <endian.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "store/postgres/libpq.h"

namespace fairfeed::store::postgres {
namespace {

// These are the OIDs of int8, float8, text and bytea, and of arrays of them, indexed by Value::Type.
constexpr std::array<unsigned, 5> scalar_types{20, 701, 25, 17, 17};
constexpr std::array<unsigned, 5> array_types{1016, 1022, 1009, 1001, 1001};
constexpr unsigned numeric_type = 1700;

// An array is five numbers of four bytes, and then each item's size and bytes.
constexpr std::size_t array_head = 20;
constexpr std::uint32_t size_of_null = UINT32_MAX;

template <class Number>
void append(std::string& bytes, Number in_network_order) {
  bytes.append(reinterpret_cast<const char*>(&in_network_order), sizeof in_network_order);
}

}  // namespace

void Parameters::add(Values row) {
  if (rows_++ == 0) {
    for (const Value& value : row) columns_.push_back({value.type, std::string(array_head, '\0')});
  }
  for (std::size_t index = 0; index < row.size(); ++index) {
    const Value& value = row[index];
    std::string& array = columns_.at(index).array;
    if (value.is_null) {
      append(array, size_of_null);
    } else if (value.type >= Value::Type::text) {
      append(array, htobe32(static_cast<std::uint32_t>(value.text.size())));
      array += value.text;
    } else {
      append(array, htobe32(sizeof value.integer));
      append(array, htobe64(value.type == Value::Type::real ? std::bit_cast<std::uint64_t>(value.real)
                                                            : static_cast<std::uint64_t>(value.integer)));
    }
    bytes_ += sizeof value.integer + value.text.size();
  }
}

Parameters::Sent Parameters::to_send() {
  Sent sent;
  for (auto& [type, array] : columns_) {
    const unsigned scalar = scalar_types.at(static_cast<std::size_t>(type));
    const std::array head{htobe32(1), htobe32(1), htobe32(scalar), htobe32(static_cast<std::uint32_t>(rows_)),
                          htobe32(1)};  // dimensions, may have nulls, type, length, first index
    std::memcpy(array.data(), head.data(), array_head);
    const std::string_view bytes = std::string_view{array}.substr(!as_arrays_ ? array_head + 4 : 0);
    sent.types.push_back(!as_arrays_ ? scalar : array_types.at(static_cast<std::size_t>(type)));
    sent.data.push_back(!as_arrays_ && array[array_head] == '\xFF' ? nullptr : bytes.data());
    sent.sizes.push_back(static_cast<int>(bytes.size()));
  }
  return sent;
}

Rows::Rows(pg_result* result) : result_(result, PQclear) {}

int Rows::count() const { return PQntuples(handle()); }
int Rows::width() const { return PQnfields(handle()); }
std::int64_t Rows::changes() const { return std::strtoll(PQcmdTuples(handle()), nullptr, 10); }
std::string_view Rows::verb() const { return PQcmdStatus(handle()); }
bool Rows::is_null(int row, int column) const { return PQgetisnull(handle(), row, column) != 0; }

std::int64_t Rows::integer(int row, int column) const {
  const std::string_view bytes = text(row, column);
  if (PQftype(handle(), column) == numeric_type) throw std::logic_error("a sum must be cast to a BIGINT");
  std::uint64_t bits = !bytes.empty() && (static_cast<unsigned char>(bytes[0]) & 0x80U) != 0 ? UINT64_MAX : 0;
  for (const char byte : bytes) bits = bits << 8U | static_cast<unsigned char>(byte);
  return static_cast<std::int64_t>(bits);
}

double Rows::real(int row, int column) const { return std::bit_cast<double>(integer(row, column)); }

std::string_view Rows::text(int row, int column) const {
  return {PQgetvalue(handle(), row, column), static_cast<std::size_t>(PQgetlength(handle(), row, column))};
}

}  // namespace fairfeed::store::postgres
