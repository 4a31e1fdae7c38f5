#include "text/dates.h"

#include <algorithm>
#include <stdexcept>

#include "text/utf8.h"

namespace fairfeed::text {
namespace {

class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  [[noreturn]] static void refuse() {
    throw std::invalid_argument("is not a date; write one like 2027-01-31 or 2027-01-31 09:30:00");
  }

  [[nodiscard]] bool ended() const { return rest_.empty(); }
  [[nodiscard]] bool at_digit() const { return !ended() && rest_.front() >= '0' && rest_.front() <= '9'; }

  bool skip(std::string_view any_of) {
    const bool there = !ended() && any_of.find(rest_.front()) != std::string_view::npos;
    if (there) rest_.remove_prefix(1);
    return there;
  }

  void expect(std::string_view any_of) {
    if (!skip(any_of)) refuse();
  }

  int number(int most_digits, int largest) {
    if (!at_digit()) refuse();
    int value = 0;
    for (; most_digits > 0 && at_digit(); --most_digits, rest_.remove_prefix(1))
      value = value * 10 + rest_.front() - '0';
    if (value > largest) refuse();
    return value;
  }

  double time_of_day() {
    double seconds = number(2, 23) * 3'600;
    expect(":");
    seconds += number(2, 59) * 60;
    if (!skip(":")) return seconds;
    seconds += number(2, 60);
    double scale = 1;
    for (const bool fraction = skip(".,"); fraction && at_digit();) seconds += number(1, 9) * (scale /= 10);
    return seconds;
  }

  int zone_offset() {
    skip(" ");
    if (ended() || skip("Zz")) return 0;
    const bool west = skip("-");
    if (!west) expect("+");
    int seconds = number(2, 23) * 3'600;
    if (skip(":") || !ended()) seconds += number(2, 59) * 60;
    return west ? -seconds : seconds;
  }

 private:
  std::string_view rest_;
};

}  // namespace

bool looks_like_date(std::string_view text) {
  text = trimmed(text);
  if (text.size() < 8 || (text[4] != '-' && text[4] != '/')) return false;
  const std::string_view day = text.substr(0, text.find_first_of(" T:"));
  return day.find_first_not_of("0123456789") == 4 && std::ranges::count(day, day[4]) == 2;
}

std::chrono::duration<double> parse_date(std::string_view text) {
  using namespace std::chrono;
  DateScanner scan{trimmed(text)};
  const year the_year{scan.number(4, 9'999)};
  scan.expect("-/");
  const int the_month = scan.number(2, 12);
  scan.expect("-/");
  const year_month_day date = the_year / the_month / scan.number(2, 31);
  if (!date.ok()) DateScanner::refuse();

  duration<double> since_1970 = sys_days{date}.time_since_epoch();
  if (scan.skip("Tt ")) {
    since_1970 += duration<double>{scan.time_of_day()};
    since_1970 -= seconds{scan.zone_offset()};
  }
  if (!scan.ended()) DateScanner::refuse();
  return since_1970;
}

}  // namespace fairfeed::text
