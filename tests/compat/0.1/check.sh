#!/bin/sh
# look: what the stored queue holds, as JSON. finish: runs what is left of it, once it is served.
set -eu
if [ "$1" = look ]; then
  {
    fairfeed jobs --json
    fairfeed status --json | jq 'del(.users[].oldest_wait, .leader)'
    fairfeed token list --json
    fairfeed policy show --json
    fairfeed logs 1 --json
    fairfeed logs 2 --attempt 1 --json
  } | jq -cs .
  exit
fi
fairfeed submit --user ann --key once --payload again 2>/dev/null
fairfeed resume --user cy >/dev/null
fairfeed work -j 1 --exec 'tr -d "\n" >>order' >/dev/null 2>&1 &
trap 'kill $!' EXIT
fairfeed wait --batch later --json | jq -c '[.done, .failed]'
cat order
echo
