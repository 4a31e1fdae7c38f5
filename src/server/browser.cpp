#include "server/browser.h"

#include <algorithm>
#include <array>

#include "api/protocol.h"
#include "os/host.h"
#include "text/display.h"
#include "text/utf8.h"
#include "web_assets.h"

namespace fairfeed::server {
namespace {

std::string_view authority_of(std::string_view origin) {
  const std::size_t slashes = origin.find("://");
  return slashes == std::string_view::npos ? "" : origin.substr(slashes + 3);
}

std::string name_in(std::string_view authority) {
  return text::folded(
      authority.substr(0, authority.starts_with('[') ? authority.find(']') : authority.find(':')));
}

// This guards against DNS rebinding: anyone can point their own domain at this address, which gives their
// page the server's origin. A numeric address cannot be rebound, so it is always accepted.
bool is_own_name(const Site& site, const std::string& name) {
  const bool is_a_number =
      name.starts_with('[') || name.find_first_not_of("0123456789.") == std::string::npos;
  return is_a_number || name == "localhost" || name == text::folded(site.host) ||
         name == text::folded(os::host_name()) || name == name_in(authority_of(origin_of(site.public_url)));
}

}  // namespace

std::string origin_of(std::string_view url) {
  const bool is_web = url.starts_with("http://") || url.starts_with("https://");
  const std::string_view authority = authority_of(url).substr(0, authority_of(url).find('/'));
  const auto is_odd = [](char letter) {
    return letter <= ' ' || letter > '~' || letter == '?' || letter == '#' || letter == '@';
  };
  if (!is_web || authority.empty() || std::ranges::any_of(url, is_odd)) return "";
  std::string origin = text::folded(url.substr(0, url.find("://") + 3 + authority.size()));
  if (origin.ends_with(url.starts_with("https") ? ":443" : ":80")) origin.erase(origin.rfind(':'));
  return origin;
}

// Over TLS the certificate vouches for the host name. On a network listener, a client that is not a browser
// may use any name, since no web page can act through it.
void check_visit(const Site& site, const Visit& visit) {
  const bool is_a_browser = visit.is_for_the_page || !visit.origin.empty() || !visit.fetch_site.empty();
  const bool name_matters =
      site.reach == Site::Reach::loopback || (site.reach == Site::Reach::network && is_a_browser);
  if (name_matters && !visit.is_secure && !is_own_name(site, name_in(visit.host))) {
    throw job::Refusal(job::Fault::forbidden, "this server is not known as " + text::quote(visit.host) +
                                                  "; use its address, or start it with --public-url");
  }
  const std::string origin = origin_of(visit.origin);
  const bool is_own_origin =
      !origin.empty() &&
      (origin == origin_of(site.public_url) ||
       origin == origin_of((visit.is_secure ? "https://" : "http://") + std::string{visit.host}));
  const bool is_foreign = visit.fetch_site == "cross-site" || visit.fetch_site == "same-site";
  if ((!visit.origin.empty() && !is_own_origin) || (is_foreign && !visit.is_for_the_page)) {
    throw job::Refusal(
        job::Fault::forbidden,
        "another site's page may not use this server; behind a proxy, start it with --public-url");
  }
}

std::optional<PageFile> page_file(std::string_view path) {
  constexpr const char* script = "text/javascript; charset=utf-8";
  constexpr std::array<std::pair<std::string_view, PageFile>, 5> files{{
      {"/", {"text/html; charset=utf-8", web::dashboard_html}},
      {"/dashboard.css", {"text/css; charset=utf-8", web::dashboard_styles}},
      {"/dashboard.js", {script, web::dashboard_script}},
      {"/uplot.js", {script, web::uplot}},
      {"/icon.svg", {"image/svg+xml", web::icon}},
  }};
  const auto* found = std::ranges::find(files, path, &decltype(files)::value_type::first);
  return found == files.end() ? std::nullopt : std::optional{found->second};
}

}  // namespace fairfeed::server
