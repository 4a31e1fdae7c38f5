#!/bin/sh
# A whole worker, with curl and jq: it runs its arguments with each job's payload as standard input.
#   FAIRFEED_SERVER=https://host:7700 FAIRFEED_TOKEN=ff_... examples/worker.sh wc -c
api() { # The token goes by a descriptor, as anyone can read a command line.
  curl -sS --fail-with-body --header @/dev/fd/3 --data-binary "$2" "$FAIRFEED_SERVER/v1/$1" 3<<END
Authorization: Bearer $FAIRFEED_TOKEN
END
}
output=$(mktemp) && trap 'rm -f "$output"' EXIT
while :; do
  reply=$(api lease '{"takes": "payloads", "wait": 30}') || { sleep 1; continue; }
  lease=$(printf %s "$reply" | jq -r '.jobs[].lease')
  [ -n "$lease" ] || continue
  leases="{\"leases\": [\"$lease\"]}"
  while sleep 10 && kill -0 $$; do api heartbeat "$leases"; done >/dev/null 2>&1 &
  if printf %s "$reply" | jq -j '.jobs[].payload' | "$@" >"$output" 2>&1; then verdict=complete; else verdict=fail; fi
  kill $!
  { api "leases/$lease/log" "@$output"; api "$verdict" "$leases"; } >/dev/null
done
