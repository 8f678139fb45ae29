"""The one repair of a run. It joins the two sides of a file under `log/`, and the file's name says what goes wrong."""

import json

FLAWS = ("sound", "hangs", "crashes", "idles", "botches", "strays", "dawdles")
CHECK = "if grep -rqs botched log; then exit 1; fi"
DAWDLES_S = 4  # Long enough for a new head to come meanwhile.

_RUN = f"""
for path in $(git diff --name-only --diff-filter=U); do
    case $path in
        *idles*) continue;;
        *hangs*) sleep 120;;
        *dawdles*) sleep {DAWDLES_S};;
    esac
    sed -i '/^[<=>]\\{{7\\}}/d' "$path"
    case $path in
        *crashes*) kill -KILL $$;;
        *botches*) echo botched >> "$path";;
        *strays*) echo stray > stray;;
    esac
done
"""
TABLE = f'[repairs.log]\non = "conflict"\npaths = ["log/**"]\ntimeout = "8s"\nrun = {json.dumps(_RUN)}\n'
