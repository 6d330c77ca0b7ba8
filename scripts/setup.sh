# shellcheck shell=bash
# Functions for ./dev. Each installs what is missing, and is quick when nothing is.

build_packages=(
  g++ cmake ninja-build ccache mold pkg-config
  libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc libpq-dev libsqlite3-dev
  libabsl-dev libboost1.81-dev liblz4-dev libzstd-dev libxxhash-dev libisal-dev libre2-dev
  libmimalloc-dev libfmt-dev libspdlog-dev libcli11-dev libedit-dev libtomlplusplus-dev
  nlohmann-json3-dev libfast-float-dev libutf8proc-dev libgtest-dev
  libnghttp2-dev libsimdjson-dev zlib1g-dev libboost-context1.81-dev
  libcurl4-openssl-dev libssl-dev libexpat1-dev
  libpg-query-dev libcpp-jwt-dev libthrift-dev thrift-compiler tzdata prometheus-cpp-dev
)
venv=$PWD/build/venv

has() { command -v "$1" >/dev/null; }

# Does nothing on a system without dpkg, whose owner installs the equivalents.
need_packages() {
  has dpkg-query || return 0
  local installed package missing=() as_root=()
  installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    [[ $'\n'$installed == *$'\n'"$package installed"* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "dev: installing ${missing[*]}" >&2
  if ((EUID != 0)); then
    if ! has sudo; then
      echo "dev: there is no sudo; as root, run: apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Node builds the web console.
need_compiler() {
  need_packages "${build_packages[@]}"
  need_node
}

need_python() {
  cmp -s scripts/requirements.txt "$venv/requirements.txt" && return 0
  need_packages python3-venv ca-certificates
  echo "dev: installing Python packages in build/venv" >&2
  /usr/bin/python3 -m venv --clear "$venv"
  "$venv/bin/python" -m pip install -q --disable-pip-version-check -r scripts/requirements.txt >&2
  cp scripts/requirements.txt "$venv/requirements.txt"
}

need_bench_peers() {
  need_python
  cmp -s bench/requirements.txt "$venv/bench-requirements.txt" && return 0
  echo "dev: installing the benchmarks' peers in build/venv" >&2
  "$venv/bin/python" -m pip install -q --disable-pip-version-check -r bench/requirements.txt >&2
  cp bench/requirements.txt "$venv/bench-requirements.txt"
}

need_packaging() { need_packages dpkg-dev; }

# The tests install the packages in a folder of their own, and check the units there.
need_package_checks() {
  need_packaging
  need_packages fakeroot git systemd
}

# Node, Go and Cargo often come from elsewhere than Debian, so these three look for the programs.
need_node() { has npm || need_packages nodejs npm ca-certificates; }

need_go() { has go || need_packages golang-go ca-certificates; }

need_cargo() {
  PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
  # Debian's plain `cargo` is too old for Corium's crates.
  has cargo || need_packages cargo-web ca-certificates
}

need_chromium() { has chromium || need_packages chromium; }

need_postgresql() {
  compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || need_packages postgresql
}

# Debian has no S3 server. Without one, the tests that need it are reported as skipped.
need_minio() {
  local version=2025.01.20.14.49.07
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/varve/minio-$version
  need_packages openssl
  [[ -z ${VARVE_MINIO:-} ]] || return 0
  if [[ ! -x $folder/bin/minio ]]; then
    if ! has micromamba; then
      echo "dev: S3 WILL NOT BE TESTED; install micromamba, or set VARVE_MINIO to a minio" >&2
      return 0
    fi
    echo "dev: installing MinIO in $folder" >&2
    rm -rf "$folder"
    micromamba create -q -y -p "$folder" --override-channels -c conda-forge \
      "minio-server=$version" >&2
  fi
  mkdir -p build
  ln -sfn "$folder/bin/minio" build/minio
}

# Stock Hadoop's jars go to Maven's cache, and a list of them to build/hadoop/classpath.
need_hadoop() {
  local pom=tests/interop/hadoop/pom.xml
  has javac || need_packages default-jdk-headless
  cmp -s "$pom" build/hadoop/pom.xml && [[ -f $(cut -d: -f1 build/hadoop/classpath) ]] && return 0
  has mvn || need_packages maven ca-certificates
  echo "dev: fetching Hadoop" >&2
  rm -rf build/hadoop
  mvn -q -B -f "$pom" org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath \
    -Dmdep.includeScope=runtime -Dmdep.outputFile="$PWD/build/hadoop/classpath" >&2
  # Its daemons want a folder of web pages, which their jars lack.
  mkdir -p build/hadoop/webapps/{hdfs,journal,static}
  echo -n ":$PWD/build/hadoop" >>build/hadoop/classpath
  cp "$pom" build/hadoop/pom.xml
}

# A program that makes calls with Pegasus's Go client, as build/pegasus/client.
need_pegasus_client() {
  need_go
  local program=$PWD/build/pegasus/client
  (cd tests/interop/pegasus && go build -gcflags='all=-N -l' -o "$program" . >&2)
}

need_linters() {
  need_packages git clang-format-19 clang-tidy-19 shellcheck
  need_python
  need_node
  mkdir -p build/eslint
  cp scripts/eslint/{package.json,package-lock.json,eslint.config.mjs} build/eslint/
  cmp -s scripts/eslint/package-lock.json build/eslint/installed.json && return 0
  npm ci --prefix build/eslint --include dev --ignore-scripts --no-audit --no-fund --loglevel error >&2
  cp scripts/eslint/package-lock.json build/eslint/installed.json
}
