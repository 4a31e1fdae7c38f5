#include "store/usages.h"

#include <bit>

#include "store/encoding.h"
#include "store/operations.h"

namespace fairfeed::store {
namespace {

std::string journal_name_of(const std::string& basis) { return "usage " + basis; }

// Returns the range of keys that holds the descendants of `path`, which is a JSON list.
std::pair<std::string, std::string> below(const std::string& path) {
  const std::string open = path.substr(0, path.size() - 1);
  return {open + ',', open + '-'};
}

// The usage has a fixed length. If the node has a history or a learned run time, those follow it.
std::string encode_past(const core::Standing& standing) {
  std::string bytes = encode_usage(standing.usage);
  if (standing.history.amount == 0 && standing.runtime.count() == 0) return bytes;
  pack(bytes, std::bit_cast<std::int64_t>(standing.history.amount));
  pack(bytes, standing.history.as_of.time_since_epoch().count());
  pack(bytes, standing.runtime.count());
  return bytes;
}

core::Standing standing_of(std::string_view path, std::string_view past, std::int64_t carry,
                           core::Usage floor) {
  const std::string_view usage = past.substr(0, sizeof(core::Int128));
  core::Standing standing{decode_keys(path), decode_usage(usage), carry, floor};
  if (Unpacker rest{past.substr(usage.size())}; !rest.is_done()) {
    standing.history = {std::bit_cast<double>(rest.number()), core::Time{core::Duration{rest.number()}}};
    standing.runtime = core::Duration{rest.number()};
  }
  return standing;
}

}  // namespace

Usages::Usages(Database& database, std::string basis)
    : database_(database), basis_(std::move(basis)), journal_(database, journal_name_of(basis_)) {
  journal_.replay([&](Unpacker& entry) {
    const std::string path{entry.text()};
    note(path, {std::string{entry.text()}, entry.number(), decode_usage(entry.text()), entry.number() != 0});
  });
}

std::vector<core::Standing> Usages::read() const {
  std::vector<core::Standing> found;
  database_("SELECT path, usage, carry, floor FROM standing WHERE basis = $1")
      .with(basis_)
      .each([&](const Statement& row) {
        if (is_void(row.text(0))) return;
        found.push_back(standing_of(row.text(0), row.text(1), row.integer(2), decode_usage(row.text(3))));
      });
  for (const auto& [path, change] : changes_)
    found.push_back(standing_of(path, change.past, change.carry, change.floor));
  return found;
}

void Usages::save(std::span<const core::Standing> standings) {
  if (standings.empty()) return;
  std::string entries;
  for (const core::Standing& standing : standings) {
    const std::string path = encode_keys(standing.path);
    const std::string past = encode_past(standing);
    note(path, {past, standing.carry, standing.floor, standing.fresh});
    pack(entries, path);
    pack(entries, past);
    pack(entries, standing.carry);
    pack(entries, encode_usage(standing.floor));
    pack(entries, standing.fresh ? 1 : 0);
  }
  journal_.is_long(changes_.size()) ? fold() : journal_.append(entries);
}

void Usages::note(const std::string& path, Change change) {
  if (change.fresh) {
    const auto [from, to] = below(path);
    changes_.erase(changes_.lower_bound(from), changes_.lower_bound(to));
  }
  Change& known = changes_[path];
  change.fresh = change.fresh || known.fresh;
  known = std::move(change);
}

// Returns whether a table row is obsolete: the journal has a newer entry, or one of its ancestors is `fresh`.
bool Usages::is_void(std::string_view path) const {
  for (std::size_t comma = 0; (comma = path.find(',', comma + 1)) != std::string_view::npos;) {
    const auto above = changes_.find(std::string{path.substr(0, comma)} + ']');
    if (above != changes_.end() && above->second.fresh) return true;
  }
  return changes_.contains(std::string{path});
}

void Usages::fold() {
  for (const auto& [path, change] : changes_) {
    if (!change.fresh) continue;
    const auto [from, to] = below(path);
    database_(op::delete_standings_between).post(from, to);
  }
  for (const auto& [path, change] : changes_) database_(op::delete_standing).post(path);
  for (const auto& [path, change] : std::exchange(changes_, {})) {
    database_(op::insert_standing)
        .post(path, basis_, Blob{change.past}, change.carry, Blob{encode_usage(change.floor)});
  }
  journal_.clear();
}

void forget_usage_not_on(Database& database, const std::string& basis) {
  database("DELETE FROM standing WHERE basis != $1").run(basis);
  database("DELETE FROM journal WHERE book LIKE 'usage %' AND book != $1").run(journal_name_of(basis));
}

}  // namespace fairfeed::store
