#include "text/dates.h"

#include <gtest/gtest.h>

namespace fairfeed::text {
namespace {

TEST(Dates, AreSecondsSince1970InUtc) {
  for (const auto& [written, seconds] : {std::pair{"1970-01-02", 86'400.0},
                                         {"2001/9/9 1:46:40", 1e9},
                                         {"2001-09-09T03:46:40.25+02:00", 1e9 + 0.25},
                                         {"2001-09-08 20:46:40 -0500", 1e9},
                                         {"2000-02-29T00:01Z", 951'782'460}}) {
    EXPECT_TRUE(looks_like_date(written)) << written;
    EXPECT_DOUBLE_EQ(parse_date(written).count(), seconds) << written;
  }
}

TEST(Dates, WhatIsNoDateIsRefused) {
  for (const char* written :
       {"2001-02-29", "2001-13-01", "2001-01-01 24:00", "2001-01-01 9", "2001-01-01x", ""}) {
    EXPECT_THROW(parse_date(written), std::invalid_argument) << written;
  }
  EXPECT_FALSE(looks_like_date("1000-02:03:04") || looks_like_date("2001"));
}

}  // namespace
}  // namespace fairfeed::text
