#!/usr/bin/env bash
# Makes the packages varve and varve-dev of a finished build, in its folder. Prints their paths.
# Usage: packaging/deb.sh BUILD_FOLDER
set -euo pipefail
umask 022
here=$(realpath "$(dirname "$0")")
build=$(realpath "$1")
version=$("$build/varve" --version | cut -d' ' -f2)
# Libraries of headers alone, whose licences ask for a notice in the program.
bundled=(libcli11-dev libcpp-jwt-dev libfast-float-dev nlohmann-json3-dev)

# With the commit's time on every file, the same build makes the same packages.
: "${SOURCE_DATE_EPOCH:=$(git -C "$here" log -1 --format=%ct 2>/dev/null || date +%s)}"
export SOURCE_DATE_EPOCH

describe_source() {
  cp "$here/debian/control" debian/
  cat >debian/changelog <<END
varve ($version) unstable; urgency=medium

  * Varve $version. Its changes are in the log of its git repository.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -uR -d "@$SOURCE_DATE_EPOCH")
END
  local library
  cp "$here/debian/copyright" debian/
  for library in "${bundled[@]}"; do
    printf '\n==== %s\n\n' "$library"
    # Without the headings that would make the whole file pass for a machine-readable one.
    grep -v '^Format: ' "/usr/share/doc/$library/copyright"
  done >>debian/copyright
  # shellcheck disable=SC2016
  dpkg-query -W -f '${source:Package} (= ${source:Version}), ' "${bundled[@]}" libboost1.81-dev |
    sed 's/^/varve:Bundled=/; s/, $/\n/' >debian/substvars
}

stage() {
  local package=$1 component=$2
  cmake --install "$build" --component "$component" --prefix "$PWD/debian/$package/usr" >/dev/null
  install -Dm644 -t "debian/$package/usr/share/doc/$package" debian/copyright
  gzip -9n <debian/changelog >"debian/$package/usr/share/doc/$package/changelog.gz"
  mkdir "debian/$package/DEBIAN"
  chmod -R u=rwX,go=rX "debian/$package"
}

stage_program() {
  local root=debian/varve
  stage varve program
  strip --remove-section=.comment --remove-section=.note $root/usr/bin/varve
  gzip -9n $root/usr/share/man/man1/varve.1
  rm $root/usr/share/doc/varve/LICENSE
  mv $root/usr/share/zsh/{site-functions,vendor-completions}
  install -Dm644 -t $root/lib/systemd/system "$here"/systemd/*.service
  install -Dm644 "$here/systemd/sysusers.conf" $root/usr/lib/sysusers.d/varve.conf
  install -Dm644 "$here/debian/lintian-overrides" $root/usr/share/lintian/overrides/varve
  install -Dm644 -t $root/etc/varve "$here"/etc/*.toml
  install -m600 -t $root/etc/varve "$here/etc/varve.env"
  install -m755 -t $root/DEBIAN "$here"/debian/{postinst,prerm,postrm}
  find $root/etc -type f -printf '/etc/%P\n' | sort >$root/DEBIAN/conffiles
  dpkg-shlibdeps --warnings=0 $root/usr/bin/varve
}

pack() {
  local package=$1 file
  file=$build/${package}_${version}_$(dpkg --print-architecture).deb
  dpkg-gencontrol -p"$package" -P"debian/$package"
  (
    cd "debian/$package"
    find . -type f ! -path './DEBIAN/*' ! -path './etc/*' -printf '%P\0' | sort -z |
      xargs -0 md5sum >DEBIAN/md5sums
  )
  dpkg-deb --root-owner-group --build "debian/$package" "$file" >/dev/null
  echo "$file"
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir debian
describe_source
stage varve-dev library
pack varve-dev
stage_program
pack varve
