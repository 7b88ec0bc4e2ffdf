#!/usr/bin/env bash
# debian_root.sh ARCH DIRECTORY PACKAGE...
# Unpacks Debian's packages for another architecture, with what they depend on, from this system's
# sources and without touching its package database. Of a kernel, only the image's own package.
set -euo pipefail

arch=$1
root=$(realpath -m "$2")
shift 2
[[ $(cat "$root/packages" 2>/dev/null) != "$*" ]] || exit 0

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$state/archives/partial"
touch "$state/status"
options=(-oAPT::Architecture="$arch" -oAPT::Architectures="$arch" -oDir::Cache="$state"
    -oDir::State::Lists="$state/lists" -oDir::State::status="$state/status"
    -oDebug::NoLocking=true -oAPT::Sandbox::User="$(id -un)")

# A source that lacks the architecture fails, and does no harm.
apt-get "${options[@]}" -qq update 2>/dev/null || true
programs=()
for package in "$@"; do
    if [[ $package == linux-image-* ]]; then
        image=$(apt-cache "${options[@]}" depends "$package" | sed -n 's/.*Depends: //p')
        (cd "$state/archives" && apt-get "${options[@]}" -qq download "$image")
    else
        programs+=("$package")
    fi
done
apt-get "${options[@]}" -qq install -y --download-only --no-install-recommends "${programs[@]}"

rm -rf "$root"
mkdir -p "$root"
for archive in "$state"/archives/*.deb; do
    dpkg-deb -x "$archive" "$root"
done
# Absolute links would lead out of the root.
find "$root" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
done
echo "$*" >"$root/packages"
