#include "store/store.h"

namespace fairfeed::store {

Store::Store(Database& database, Mode chosen, Placer place, Relabeller relabel)
    : Tables(database, chosen), lifecycle(*this, std::move(place), std::move(relabel)) {
  if (mode == Mode::shared) database.driver().prepare_for_sharing(database);
  apply_deferred_writes(database, Mode::run);
  if (mode == Mode::shared && database.driver().writes_whole_pages()) {
    deferred.enable();  // which writes nothing yet, so a server can start on a full disk
  } else {
    apply_deferred_writes(database, Mode::shared);
  }
  if (tallies.is_kept()) return;
  database.driver().skip_stored_ids(transaction.begin());
  tallies.rebuild();
  transaction.commit();
}

}  // namespace fairfeed::store
