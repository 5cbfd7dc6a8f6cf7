#!/usr/bin/env bash
# Packs a built binary. `./dev package` builds one and calls this.
set -euo pipefail
umask 022

if (($# < 4)); then
    echo "usage: packaging/build.sh BINARY VERSION FOLDER (deb | rpm | zip)..." >&2
    exit 2
fi
binary=$(realpath "$1") version=$2 out=$(realpath -m "$3")
project=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"
cd "$project"

maintainer="${DEBFULLNAME:-cmak maintainers} <${DEBEMAIL:-maintainers@cmak.example}>"
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

# Lays out in a folder what the Debian package and the RPM both install.
stage() {
    local root=$1
    install -D "$binary" "$root/usr/bin/cmak"
    strip "$root/usr/bin/cmak"
    install -D -m 644 conf/application.conf "$root/etc/cmak/application.conf"
    printf '\n# Where cmak keeps its state. The service may write nowhere else.\ncmak.data-dir = "/var/lib/cmak"\n' \
        >>"$root/etc/cmak/application.conf"
    install -D -m 644 packaging/cmak.default "$root/etc/default/cmak"
    install -D -m 644 packaging/cmak.1 "$root/usr/share/man/man1/cmak.1"
    install -D -m 644 -t "$root/usr/share/doc/cmak" README.md CHANGELOG.md CONTRIBUTING.md
    cp -r --no-preserve=mode docs "$root/usr/share/doc/cmak/"
    install -D -m 644 -t "$root/usr/share/cmak/monitoring" packaging/monitoring/*
}

# The epoch puts the packages above those of Yahoo's CMAK, which have the same name and reached version 3.
pack_deb() {
    local source=$work/deb/cmak
    stage "$source/root"
    cp -r packaging/debian "$source/"
    cp packaging/cmak.service "$source/debian/"
    sed -i "s/^Maintainer:.*/Maintainer: $maintainer/" "$source/debian/control"
    printf 'cmak (1:%s) stable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' \
        "$version" "$version" "$maintainer" "$(date -Ru -d "@$SOURCE_DATE_EPOCH")" >"$source/debian/changelog"
    quietly env -C "$source" dpkg-buildpackage --build=binary --no-sign
    deliver "$work"/deb/*.deb
}

pack_rpm() {
    local root=$work/rpm/root
    stage "$root"
    install -D -m 644 packaging/cmak.service "$root/usr/lib/systemd/system/cmak.service"
    install -D -m 644 LICENSE "$root/usr/share/licenses/cmak/LICENSE"
    quietly rpmbuild -bb --define "_topdir $work/rpm" --define "_dbpath $work/rpm/db" \
        --define "staged $root" --define "cmak_version $version" packaging/cmak.spec
    deliver "$work"/rpm/RPMS/*/*.rpm
}

pack_zip() {
    local name=cmak-$version
    local archive=$work/$name-linux-$HOSTTYPE.zip
    install -D "$binary" "$work/$name/bin/cmak"
    strip "$work/$name/bin/cmak"
    cp -r conf docs packaging/monitoring README.md CHANGELOG.md CONTRIBUTING.md LICENSE "$work/$name/"
    env -C "$work" zip -qrX "$archive" "$name"
    deliver "$archive"
}

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$work/log" 2>&1 || {
        cat "$work/log" >&2
        return 1
    }
}

deliver() {
    mv "$1" "$out/"
    echo "$out/$(basename "$1")"
}

for kind in "${@:4}"; do
    case $kind in
    deb) pack_deb ;;
    rpm) pack_rpm ;;
    zip) pack_zip ;;
    *)
        echo "packaging/build.sh: $kind is not deb, rpm or zip" >&2
        exit 2
        ;;
    esac
done
