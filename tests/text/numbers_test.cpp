#include "text/numbers.h"

#include <stdexcept>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace fairfeed::text {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Numbers, AreReadAsPeopleWriteThem) {
  for (const auto& [written, value] : {std::pair{" 2 ", 2.0},
                                       {"-2.5", -2.5},
                                       {"+2,5", 2.5},
                                       {".5", 0.5},
                                       {"0,125", 0.125},
                                       {"1E3", 1000},
                                       {"1.500", 1.5},
                                       {"1,234.5", 1234.5},
                                       {"1.234,5", 1234.5},
                                       {"1 234,5", 1234.5},
                                       {"1'234", 1234},
                                       {"1,000,000", 1e6}}) {
    EXPECT_EQ(parse_number(written), value) << written;
  }
  EXPECT_EQ(parse_number("1,500", DecimalMark::comma), 1.5);
}

TEST(Numbers, OneThatCouldMeanTwoThingsIsRefused) {
  EXPECT_THAT([] { parse_number("1,500"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("could be 1500 or 1.5000")));
  EXPECT_THAT([] { parse_number("1.500", DecimalMark::comma); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("could be 1500 or 1,5000")));
}

TEST(Numbers, WhatIsNotOneIsRefused) {
  for (const char* written : {"", "-", "--1", "nan", "inf", "1e999", "0x10", "1,2,3", "1 2", "3 jobs", "."}) {
    EXPECT_THROW(parse_number(written), std::invalid_argument) << written;
  }
}

RC_GTEST_PROP(Numbers, AFormattedCountReadsBack, (int count)) {
  RC_ASSERT(parse_number(format_count(count) + ".0") == count);
}

TEST(Durations, AreSecondsUnitsOrAClock) {
  for (const auto& [written, seconds] : {std::pair{"90", 90.0},
                                         {"1,5", 1.5},
                                         {"50ms", 0.05},
                                         {"2 Minutes", 120},
                                         {"1h 30m", 5400},
                                         {"1.5d", 129'600},
                                         {"0:01:30.5", 90.5},
                                         {"1-02:03:04", 93'784}}) {
    EXPECT_DOUBLE_EQ(parse_duration(written).count(), seconds) << written;
  }
}

TEST(Durations, AreTheSameNumberInAnyUnit) {
  for (int count = 1; count < 1'000; ++count) {
    const double seconds = parse_number(std::to_string(count) + "e-3");
    EXPECT_EQ(parse_duration(std::to_string(count) + "ms").count(), seconds) << count;
    EXPECT_EQ(parse_duration(std::to_string(count) + "000us").count(), seconds) << count;
  }
  EXPECT_EQ(parse_duration("1.1m").count(), 66);
}

TEST(Durations, WhatIsUnclearIsRefused) {
  for (const char* written : {"", "-1", "1:30", "1h30", "soon", "5 weeks", "1:2:3:4", "::", "ms"}) {
    EXPECT_THROW(parse_duration(written), std::invalid_argument) << written;
  }
}

TEST(Quantities, AreNumbersSizesDurationsOrDates) {
  for (const auto& [written, value] : {std::pair{"1e3", 1e3},
                                       {"-2", -2},
                                       {"5m", 300},
                                       {"5M", 5 << 20},
                                       {"5mb", 5 << 20},
                                       {"1.5 GiB", 3 << 29},
                                       {"50ms", 0.05},
                                       {"1970-01-01 00:01", 60}}) {
    EXPECT_DOUBLE_EQ(parse_quantity(written), value) << written;
  }
  EXPECT_EQ(parse_size("2m"), 2 << 20);
  for (const char* written : {"", "G", "2X", "2Gx", "soon"}) {
    EXPECT_THROW(parse_quantity(written), std::invalid_argument) << written;
  }
}

TEST(Durations, AreShownInTwoOrThreeFigures) {
  EXPECT_EQ(format_duration(400us), "0.4ms");
  EXPECT_EQ(format_duration(35ms), "35ms");
  EXPECT_EQ(format_duration(999'900us), "1.0s");
  EXPECT_EQ(format_duration(59'990ms), "1m00s");
  EXPECT_EQ(format_duration(2h + 10min), "2h10m");
  EXPECT_EQ(format_duration(76h), "3d04h");
}

}  // namespace
}  // namespace fairfeed::text
