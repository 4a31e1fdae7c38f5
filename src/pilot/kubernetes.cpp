// Pilots as pods of Kubernetes. Each pod has its pilot's name, as has the secret that holds its token.
//
// It goes through kubectl, which knows every form of kubeconfig and of signing in, and reads YAML.
#include <cmath>
#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "pilot/cluster.h"
#include "pilot/tool.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::pilot {
namespace {

using Json = nlohmann::json;

constexpr const char* pool_label = "fairfeed-pool";
constexpr const char* certificate_folder = "/var/run/fairfeed-pilot";

Json part_of(const Json& object, const char* path) { return object.value(Json::json_pointer{path}, Json{}); }

std::string explained(const Json& object) {
  const std::string message = last_words(object.value("message", ""));
  return text::printable(object.value("reason", "Unknown")) + (message.empty() ? "" : ": " + message);
}

// Returns the state of the pod's first container, which is the pilot. Any others are the site's.
Json state_of_pilot(const Json& pod) {
  for (const Json& container : part_of(pod, "/status/containerStatuses")) {
    if (container.at("name") == part_of(pod, "/spec/containers/0/name"))
      return container.value("state", Json::object());
  }
  return Json::object();
}

// A kubelet tries for ever to start a container whose image or settings are wrong, so its pod counts as
// failed.
bool is_stuck(const Json& waiting) {
  const std::string reason = waiting.value("reason", "");
  return reason.find("Err") != std::string::npos || reason.ends_with("BackOff") ||
         reason.starts_with("Invalid");
}

Status status_of(const Json& pod) {
  using enum Status::State;
  const Json state = state_of_pilot(pod);
  const Json phase = part_of(pod, "/status/phase");
  bool is_evicted =
      part_of(pod, "/status/reason") == "Evicted" || !part_of(pod, "/metadata/deletionTimestamp").is_null();
  std::string waits_for = "Pending";
  for (const Json& condition : part_of(pod, "/status/conditions")) {
    is_evicted =
        is_evicted || (condition.at("type") == "DisruptionTarget" && condition.at("status") == "True");
    if (condition.at("type") == "PodScheduled" && condition.at("status") == "False")
      waits_for = explained(condition);
  }
  if (state.contains("terminated")) {
    const Json& end = state.at("terminated");
    return {is_evicted || end.at("exitCode") == 0 ? ended : failed,
            fmt::format("exit code {}, {}", end.at("exitCode").dump(), explained(end))};
  }
  if (phase == "Succeeded" || phase == "Failed")
    return {is_evicted || phase == "Succeeded" ? ended : failed, explained(pod.at("status"))};
  for (const Json& container : part_of(pod, "/status/initContainerStatuses")) {
    if (const Json waiting = part_of(container, "/state/waiting"); waiting.is_object() && is_stuck(waiting))
      return {failed, explained(waiting)};
  }
  if (state.contains("waiting"))
    return {is_stuck(state.at("waiting")) ? failed : pending, explained(state.at("waiting"))};
  return {phase == "Pending" ? pending : running, waits_for};
}

class Kubernetes final : public Cluster {
 public:
  Kubernetes(const Plan& plan, const std::string& pod_template) try : plan_(plan) {
    pod_ = Json::parse(run({"create", "--dry-run=client", "--validate=false", "--output=json",
                            "--filename=" + pod_template}),
                       nullptr, false);
    if (!pod_.is_object() || pod_.value("kind", "") != "Pod" ||
        !part_of(pod_, "/spec/containers/0/image").is_string())
      text::refuse_flag("--template", pod_template,
                        "this must be one Pod, whose first container has an image");
    namespace_ = pod_.at("metadata").value("namespace", "");
    if (!plan.cacert.empty()) certificate_ << std::ifstream{plan.cacert}.rdbuf();
    fill_in_template();
  } catch (const ClusterError& error) {
    text::refuse_flag("--template", pod_template, error.what());
  }

  std::map<std::string, Status> list() override {
    const Json pods = Json::parse(
        run({"get", "pods", "--output=json", fmt::format("--selector={}={}", pool_label, plan_.pool)}),
        nullptr, false);
    if (!pods.contains("items")) throw ClusterError("kubectl did not print a list of pods");
    std::map<std::string, Status> all;
    for (const Json& pod : pods.at("items")) all[pod.at("metadata").at("name")] = status_of(pod);
    return all;
  }

  void start(const std::string& name, const std::string& token) override {
    Json secret{{"apiVersion", "v1"},
                {"kind", "Secret"},
                {"metadata", {{"name", name}, {"labels", {{pool_label, plan_.pool}}}}},
                {"stringData", {{"token", token}}}};
    Json pod = pod_;
    pod["metadata"]["name"] = name;
    Json& container = pod["spec"]["containers"][0];
    for (const std::string& word : plan_.arguments_of(name, certificate_folder + std::string{"/ca.pem"})) {
      auto& literal = container["args"].emplace_back("").get_ref<std::string&>();
      for (const char letter : word) literal.append(letter == '$' ? 2 : 1, letter);
    }
    container["env"].push_back(
        {{"name", "FAIRFEED_TOKEN"}, {"valueFrom", {{"secretKeyRef", {{"name", name}, {"key", "token"}}}}}});
    if (!plan_.cacert.empty()) {
      secret["stringData"]["ca.pem"] = certificate_.str();
      const Json item{{"key", "ca.pem"}, {"path", "ca.pem"}};
      pod["spec"]["volumes"].push_back(
          {{"name", "fairfeed-pilot"}, {"secret", {{"secretName", name}, {"items", Json::array({item})}}}});
      container["volumeMounts"].push_back(
          {{"name", "fairfeed-pilot"}, {"mountPath", certificate_folder}, {"readOnly", true}});
    }
    for (const Json* object : {&secret, &pod}) run({"create", "--filename=-"}, object->dump());
  }

  void cancel(const std::string& name) override {
    run({"delete", "pod/" + name, "--ignore-not-found", "--wait=false"});
  }

  std::string clear(const std::string& name, bool /*has_failed*/) override {
    run({"delete", "pod/" + name, "secret/" + name, "--ignore-not-found", "--wait=false"});
    return "";
  }

 private:
  std::string run(Words arguments, std::string_view input = "") const {
    arguments.emplace_back("--request-timeout=60s");
    if (!namespace_.empty()) arguments.push_back("--namespace=" + namespace_);
    arguments.insert(arguments.end(), plan_.site_flags.begin(), plan_.site_flags.end());
    return kubectl_(std::move(arguments), input);
  }

  // What the template says of the pod's resources stands. The end of a failed pod's output becomes its
  // message, so that no right to read logs is needed.
  void fill_in_template() {
    pod_["metadata"].erase("generateName");
    pod_["metadata"]["labels"][pool_label] = plan_.pool;
    pod_["spec"]["restartPolicy"] = "Never";
    pod_["spec"].emplace("automountServiceAccountToken", false);
    pod_["spec"].emplace("enableServiceLinks", false);
    Json& container = pod_["spec"]["containers"][0];
    if (plan_.program || !container.contains("command"))
      container["command"] = Json::array({plan_.program.value_or("fairfeed")});
    container["args"] = Json::array();
    container["terminationMessagePolicy"] = "FallbackToLogsOnError";
    Json& requests = container["resources"]["requests"];
    Json& limits = container["resources"]["limits"];
    const std::string memory =
        fmt::format("{}Mi", static_cast<std::int64_t>(std::ceil(plan_.has["memory"] / 1'024 / 1'024)));
    if (!limits.contains("cpu")) requests.emplace("cpu", fmt::format("{}", plan_.has["cpus"]));
    if (!requests.contains("memory")) limits.emplace("memory", memory);
    if (plan_.has["gpus"] > 0 && limits.dump().find("gpu") == std::string::npos)
      limits["nvidia.com/gpu"] = fmt::format("{}", plan_.has["gpus"]);
  }

  const Plan& plan_;
  Tool kubectl_{"kubectl"};
  std::string namespace_;
  std::ostringstream certificate_;
  Json pod_;
};

}  // namespace

std::unique_ptr<Cluster> on_kubernetes(const Plan& plan, const std::string& pod_template) {
  return std::make_unique<Kubernetes>(plan, pod_template);
}

}  // namespace fairfeed::pilot
