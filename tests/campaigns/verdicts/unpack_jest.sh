#!/usr/bin/env bash
# Unpacks Debian's Jest into the directory given. apt would not install it beside a Node that is not Debian's.
set -euo pipefail
home=$(realpath -m "$1")
mkdir -p "$home/debs" "$home/bin"

# With an empty list of what is installed, apt fetches all that Jest depends on.
apt-get install -qq -y --download-only --no-install-recommends -o Dir::State::status=/dev/null \
    -o Dir::Cache::archives="$home/debs" -o Dir::Cache::pkgcache= -o Debug::NoLocking=1 jest
for package in "$home"/debs/*_all.deb "$home"/debs/node-*.deb; do dpkg --extract "$package" "$home"; done
rm -r "$home/debs"

# Debian's patch reads a setting that only its own Node has.
sed -i 's/, \.\.\.process\.config\.variables\.node_relative_path.*\],/],/' \
    "$home/usr/share/nodejs/jest-config/build/Defaults.js"

cat > "$home/bin/jest" <<'END'
#!/bin/sh
usr=$(dirname "$0")/../usr
NODE_PATH=$usr/share/nodejs:$usr/lib/nodejs exec node "$usr/bin/jest" "$@"
END
chmod +x "$home/bin/jest"
