#!/bin/sh
# look: what the stored queue holds, as JSON. finish: runs what is left of it, once it is served.
set -eu
if [ "$1" = look ]; then
  {
    fairfeed jobs --json
    fairfeed status --json | jq 'del(.users[].oldest_wait, .leader)'
    fairfeed token list --json
    fairfeed policy show --json
    fairfeed schedule list --json
    fairfeed events --json
    fairfeed usage --since 2026-12-01 --until 2027-02-01 --json | jq .rows
    fairfeed logs 1 --json
    fairfeed logs 2 --result | jq -R .
  } | jq -cs .
  exit
fi
fairfeed submit --user ann --unique-key once --handler note --payload again 2>/dev/null
fairfeed resume --handler note >/dev/null
fairfeed work -j 1 --exec 'tr -d "\n" >>order' --handler note >/dev/null 2>&1 &
payloads=$!
fairfeed work -j 1 >/dev/null 2>&1 &
trap 'kill $payloads $!' EXIT
fairfeed wait --batch last --json | jq -c '[.done, .failed]'
cat order
echo
fairfeed logs "$(fairfeed jobs --batch last --json | jq '.jobs[0].id')"
