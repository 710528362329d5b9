#!/bin/sh
# Installs whichever of the Debian packages in the given lists are missing, and says so first.
set -eu

if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get. If the build fails, install the equivalents of $*."
    exit 0
fi

missing=$(sort -u "$@" | while read -r package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        printf '%s ' "$package"
done)
[ -n "$missing" ] || exit 0

echo "Installing with apt-get: $missing"
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
# shellcheck disable=SC2086 # the list is meant to split
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
