// What is fuzzed. Each target takes any bytes, and throws unless they are read soundly or refused properly.
#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fairfeed::fuzz {

void job_file(std::string_view bytes);
void trace_file(std::string_view bytes);
void single_value(std::string_view bytes);
void policy_file(std::string_view bytes);
void keys_file(std::string_view bytes);
void model_reply(std::string_view bytes);
void batch_script(std::string_view bytes);
void proxied_request(std::string_view bytes);
void cron_expression(std::string_view bytes);
void api_requests(std::string_view bytes);
void lease_reply(std::string_view bytes);
void slot_damage(std::string_view bytes);

struct Target {
  std::string_view name;  ///< also that of its folder in inputs/
  void (*run)(std::string_view bytes);
};

inline constexpr std::array targets{
    Target{"jobs", job_file},         Target{"swf", trace_file},          Target{"sacct", trace_file},
    Target{"traces", trace_file},     Target{"values", single_value},     Target{"policy", policy_file},
    Target{"api", api_requests},      Target{"leases", lease_reply},      Target{"slots", slot_damage},
    Target{"keys", keys_file},        Target{"replies", model_reply},     Target{"scripts", batch_script},
    Target{"accounting", trace_file}, Target{"headers", proxied_request}, Target{"cron", cron_expression}};

inline void require(bool holds, std::string_view what) {
  if (!holds) throw std::runtime_error(std::string{what});
}

}  // namespace fairfeed::fuzz
