// `sinfo`
#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include "os/program.h"
#include "slurm/columns.h"
#include "slurm/flags.h"
#include "slurm/nodes.h"
#include "slurm/values.h"

namespace fairfeed::slurm {
namespace {

// One line is for all the nodes that would otherwise have the same line.
struct Group {
  [[nodiscard]] const Node& first() const { return nodes.at(0); }

  [[nodiscard]] std::string names() const {
    std::string all;
    for (const Node& node : nodes) all += (all.empty() ? "" : ",") + node.name;
    return all;
  }

  // Counts the CPUs or the nodes that are allocated, idle and neither, and all of them.
  [[nodiscard]] std::string counts(bool are_of_cpus, std::size_t shown) const {
    std::array<std::int64_t, 4> sums{};
    for (const Node& node : nodes) {
      const std::int64_t all = are_of_cpus ? node.cpus : 1;
      const std::int64_t busy = std::min(node.busy_cpus, all);
      sums[0] += busy;
      sums.at(node.state.starts_with('d') ? 2 : 1) += all - busy;
      sums[3] += all;
    }
    return fmt::to_string(fmt::join(std::span{sums}.first(shown), "/"));
  }

  std::string partition;
  std::vector<Node> nodes;
};

constexpr std::string_view summed_fields = "ACDFN";

std::string short_form(const std::string& state) {
  const Variables forms{{"allocated", "alloc"}, {"mixed", "mix"}, {"drained", "drain"}, {"draining", "drng"}};
  return forms.contains(state) ? forms.at(state) : state;
}

const std::vector<Field<Group>>& node_fields() {
  static const std::vector<Field<Group>> fields{
      {{'P', "Partition", "PARTITION"},
       [](const Group& row) { return row.partition + (row.partition == usual_partition ? "*" : ""); }},
      {{'R', "PartitionName", "PARTITION"}, [](const Group& row) { return row.partition; }},
      {{'a', "Available", "AVAIL"}, [](const Group&) { return "up"; }},
      {{'l', "Time", "TIMELIMIT"}, [](const Group&) { return "infinite"; }},
      {{'L', "DefaultTime", "DEFAULTTIME"}, [](const Group&) { return "n/a"; }},
      {{'D', "Nodes", "NODES"},
       [](const Group& row) { return std::to_string(row.first().name.empty() ? 0 : row.nodes.size()); }},
      {{'N', "NodeList", "NODELIST"}, [](const Group& row) { return row.names(); }},
      {{'n', "NodeHost", "HOSTNAMES"}, [](const Group& row) { return row.first().name; }},
      {{'o', "NodeAddr", "NODE_ADDR"}, [](const Group& row) { return row.first().name; }},
      {{'t', "StateCompact", "STATE"}, [](const Group& row) { return short_form(row.first().state); }},
      {{'T', "StateLong", "STATE"}, [](const Group& row) { return row.first().state; }},
      {{'c', "CPUs", "CPUS"}, [](const Group& row) { return std::to_string(row.first().cpus); }},
      {{'C', "CPUsState", "CPUS(A/I/O/T)"}, [](const Group& row) { return row.counts(true, 4); }},
      {{'A', "NodeAI", "NODES(A/I)"}, [](const Group& row) { return row.counts(false, 2); }},
      {{'F', "NodeAIOT", "NODES(A/I/O/T)"}, [](const Group& row) { return row.counts(false, 4); }},
      {{'m', "Memory", "MEMORY"}, [](const Group& row) { return std::to_string(row.first().megabytes); }},
      {{'e', "FreeMem", "FREE_MEM"},
       [](const Group& row) { return std::to_string(row.first().free_megabytes); }},
      {{'G', "Gres", "GRES"}, [](const Group& row) { return row.first().gres; }},
      {{0, "GresUsed", "GRES_USED"}, [](const Group& row) { return row.first().gres_in_use; }},
      {{'f', "Features", "AVAIL_FEATURES"}, [](const Group&) { return "(null)"; }},
      {{'E', "Reason", "REASON"}, [](const Group&) { return "none"; }},
      {{'V', "Cluster", "CLUSTER"}, [](const Group&) { return std::string{cluster_name}; }},
  };
  return fields;
}

Columns node_columns(const Flags& flags, const std::vector<Node>& nodes) {
  const Headings headings = headings_of(node_fields());
  if (flags.last_of({"format", "Format"}) == "Format")
    return columns_in_list(flags.value("Format").value_or(""), headings);
  std::size_t widest = 8;
  for (const Node& node : nodes) widest = std::max(widest, node.name.size());
  std::string usual = os::variable("SINFO_FORMAT").value_or("%9P %.5a %.10l %.6D %.6t %N");
  if (flags.has("long")) usual = "%9P %.5a %.10l %.6D %.11T %.4c %.7m %12G %N";
  if (flags.has("summarize")) usual = "%9P %.5a %.10l %.16F %N";
  if (flags.has("Node"))
    usual = fmt::format("%{}N %.6D %.9P {}", widest + 1, flags.has("long") ? "%.11T %.4c %.7m %G" : "%6t");
  return columns_in_format(flags.value("format").value_or(usual), headings);
}

std::string state_of_node(const Json& worker, const Node& node) {
  const std::string state = worker.at("state");
  if (state == "busy")
    return node.busy_cpus >= node.cpus || worker.at("running") >= worker.at("seats") ? "allocated" : "mixed";
  return state == "idle" || state == "draining" || state == "drained" ? state : "down";
}

}  // namespace

std::vector<Node> all_nodes(client::Channel& queue) {
  std::vector<Node> nodes;
  const Json workers = queue.get("/v1/workers").at("workers");
  for (const Json& worker : workers) {
    if (worker.at("state") == "pending") continue;
    const Json& has = worker.at("has");
    const auto whole = [&](const char* part, const char* name, double unit = 1) {
      return static_cast<std::int64_t>(worker.at(part).value(name, 0.0) / unit);
    };
    Node& node = nodes.emplace_back(
        Node{worker.at("name"), "", whole("has", "cpus"), whole("has", "cpus") - whole("free", "cpus"),
             whole("has", "memory", megabyte), whole("free", "memory", megabyte),
             has.contains("gpus") ? fmt::format("gpu:{}", whole("has", "gpus")) : "(null)"});
    node.state = state_of_node(worker, node);
    node.gres_in_use =
        has.contains("gpus") ? fmt::format("gpu:{}", whole("has", "gpus") - whole("free", "gpus")) : "(null)";
  }
  return nodes;
}

// Every machine is in every partition, since a partition is only a label.
int sinfo(const Call& call) {
  const Flags flags{
      call,
      call.arguments,
      {"o,format= O,Format= l,long N,Node h,noheader n,nodes= p,partition= t,states= s,summarize",
       "a,all M,clusters= e,exact hide local noconvert r,responding S,sort= v,verbose",
       {{"d,dead i,iterate= json R,list-reasons T,reservation yaml",
         "`fairfeed workers` says all that is known"}}}};
  flags.refuse_words();
  std::vector<Node> nodes = all_nodes(call.queue());
  std::erase_if(nodes, [&](const Node& node) {
    const auto is_its_state = [&](const std::string& name) {
      return is_named(name, node.state) || is_named(name, short_form(node.state));
    };
    return (flags.has("nodes") && std::ranges::count(flags.list("nodes"), node.name) == 0) ||
           (flags.has("states") && std::ranges::none_of(flags.list("states"), is_its_state));
  });
  if (nodes.empty() && !flags.has("Node")) nodes.push_back({.state = "n/a", .gres = "(null)"});
  const Columns columns = node_columns(flags, nodes);
  const std::vector<Field<Group>>& fields = node_fields();
  std::map<std::string, Group> groups;
  for (const std::string& partition :
       flags.has("partition") ? flags.list("partition") : Words{std::string{usual_partition}}) {
    for (const Node& node : nodes) {
      const std::string line = line_of(columns, [&](std::size_t field) {
        return summed_fields.find(fields[field].letter) == std::string_view::npos
                   ? fields[field].of({partition, {node}})
                   : "";
      });
      groups.try_emplace((flags.has("Node") ? node.name : "") + line, Group{partition})
          .first->second.nodes.push_back(node);
    }
  }
  if (flags.has("long") && !flags.has("noheader"))
    print(fmt::format("{:%a %b %d %T %Y}\n", fmt::localtime(std::time(nullptr))));
  if (!flags.has("noheader")) print(line_of(columns, [&](std::size_t field) { return fields[field].title; }));
  for (const auto& entry : groups)
    print(line_of(columns, [&](std::size_t field) { return fields[field].of(entry.second); }));
  return 0;
}

}  // namespace fairfeed::slurm
