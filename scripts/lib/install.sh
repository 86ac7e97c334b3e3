# shellcheck shell=bash
# Pinned downloads: programs through micromamba, Java libraries through Maven.

TOOLS=(postgresql=18.6 redis-server=8.8.0 opensearch=3.5.0 openjdk=25.0.2 maven=3.9.16)
# shellcheck disable=SC2034 # read by scripts/test
CHECK_TOOLS=(shellcheck=0.11.0 docker-compose=5.5.1 ruff=0.16.9 mypy=2.3.0 curl=8.23.0)
# shellcheck disable=SC2034 # read by scripts/bench
PYTHON_PEERS=(python=3.13 sentence-transformers=5.3.0 pytorch-cpu=2.14.1 pip)
MICROMAMBA_HELP=https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
KAFKA_VERSION=4.3.1
ELASTICSEARCH_VERSION=${STACK_ELASTICSEARCH_VERSION:-9.1.0}
MYSQL_VERSION=${STACK_MYSQL_VERSION:-8.4.2}
DEBEZIUM_VERSION=3.6.4.Final
DEBEZIUM_MYSQL_VERSION=3.6.1.Final
KNN_PLUGIN=org.opensearch.plugin:opensearch-knn:3.5.0.0
DEPENDENCY_PLUGIN=org.apache.maven.plugins:maven-dependency-plugin:3.8.1

# conda_install FOLDER PACKAGE...
conda_install() {
  local folder=$STACK/$1
  shift
  [[ $(cat "$folder.version" 2>/dev/null) != "$*" ]] || return 0
  need micromamba "see $MICROMAMBA_HELP"
  say "installing $*"
  rm -rf "$folder"
  micromamba create --yes --root-prefix "$STACK/mamba" --prefix "$folder" --override-channels \
    --channel conda-forge "$@" >"$folder.log" 2>&1 || die "could not install $*; see $folder.log"
  echo "$*" >"$folder.version"
}

install_tools() {
  conda_install tools "${TOOLS[@]}"
  mkdir -p "$STACK/bin"
  local tool
  for tool in psql pgbench pg_dump redis-cli redis-server redis-benchmark; do
    [[ -e $STACK/bin/$tool ]] || ln -s "../tools/bin/$tool" "$STACK/bin/$tool"
  done
  JVM=$STACK/tools/lib/jvm
}

# This Java has its own list of authorities. Maven gets the system's, so that a company proxy is trusted.
maven() {
  local bundle options=
  for bundle in "${SSL_CERT_FILE:-}" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
    [[ -f $bundle ]] || continue
    "$JVM/bin/java" "$ROOT/scripts/lib/TrustStore.java" "$bundle" "$STACK/trust.jks"
    options="-Djavax.net.ssl.trustStore=trust.jks"
    break
  done
  (cd "$STACK" && JAVA_HOME=$JVM MAVEN_OPTS="$options ${MAVEN_OPTS:-}" \
    tools/bin/mvn --batch-mode "-Dmaven.repo.local=$STACK/maven" "$@")
}

# fetch_jars FOLDER GROUP:ARTIFACT:VERSION...: the artifacts and all they need at run time.
fetch_jars() {
  local folder=$STACK/$1 coordinates group artifact version
  shift
  [[ $(cat "$folder.version" 2>/dev/null) != "$*" ]] || return 0
  say "downloading $*"
  rm -rf "$folder"
  {
    echo '<project><modelVersion>4.0.0</modelVersion><groupId>waypost</groupId>'
    echo '<artifactId>stack</artifactId><version>1</version><dependencies>'
    for coordinates in "$@" org.slf4j:slf4j-simple:1.7.36; do
      IFS=: read -r group artifact version <<<"$coordinates"
      echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version></dependency>"
    done
    echo '</dependencies></project>'
  } >"$folder.pom"
  maven --file "$folder.pom" "$DEPENDENCY_PLUGIN:copy-dependencies" -DincludeScope=runtime \
    "-DoutputDirectory=$folder" >"$folder.log" 2>&1 || return 1
  echo "$*" >"$folder.version"
}

# fetch_zip NAME GROUP:ARTIFACT:VERSION FOLDER: unpacks it there, whole or not at all.
fetch_zip() {
  [[ ! -d $3 ]] || return 0
  say "downloading $2"
  local scratch
  scratch=$(mktemp -d "$STACK/$1.XXXXXX")
  maven "$DEPENDENCY_PLUGIN:copy" "-Dartifact=$2:zip" "-DoutputDirectory=$scratch" >"$STACK/$1.log" 2>&1 &&
    (cd "$scratch" && "$JVM/bin/jar" --extract --file ./*.zip && rm ./*.zip) && chmod -R a+rX "$scratch" &&
    mv "$scratch" "$3" && return 0
  rm -rf "$scratch"
  return 1
}

# refused PART CONSEQUENCE: fatal where STACK_REQUIRE lists the part, and otherwise a plain warning.
refused() {
  [[ " ${STACK_REQUIRE:-} " != *" $1 "* ]] || die "$1 could not be downloaded and is required; see $STACK/$1.log"
  say "WARNING: $1 could not be downloaded (see $STACK/$1.log). $2"
  touch "$STACK/$1.refused"
}

install_kafka() {
  if ! fetch_jars kafka "org.apache.kafka:kafka_2.13:$KAFKA_VERSION"; then
    refused kafka "Using the embedded broker: one worker, not durable, for trying things only."
    return 1
  fi
  rm -f "$STACK/kafka.refused"
}

# Elastic's own minimal build, made for tests: the whole server, without the optional modules.
install_elasticsearch() {
  local folder=$STACK/elasticsearch-$ELASTICSEARCH_VERSION
  fetch_zip elasticsearch "org.elasticsearch.distribution.integ-test-zip:elasticsearch:$ELASTICSEARCH_VERSION" "$folder" &&
    ln -sfn "${folder##*/}/${folder##*/}" "$STACK/elasticsearch" && chmod a+x "$STACK"/elasticsearch/bin/*
}

install_mysql() {
  MYSQL=$STACK/mysql-$MYSQL_VERSION
  conda_install "${MYSQL##*/}" "mysql-server=$MYSQL_VERSION" "mysql-client=$MYSQL_VERSION"
  [[ -e $STACK/bin/mysql ]] || ln -sf "../${MYSQL##*/}/bin/mysql" "$STACK/bin/mysql"
}

# A folder for each connector, since their versions differ.
install_debezium() {
  local connect=org.apache.kafka:connect-runtime:$KAFKA_VERSION
  fetch_jars connect-postgres "$connect" "io.debezium:debezium-connector-postgres:$DEBEZIUM_VERSION" &&
    fetch_jars connect-mysql "$connect" "io.debezium:debezium-connector-mysql:$DEBEZIUM_MYSQL_VERSION"
}

# unpack_debian PACKAGE PATH...: where there is apt, puts these programs of a package in the stack's bin
# without installing it. Only tests use them.
unpack_debian() {
  local name=$1 folder=$STACK/$1 last=${*: -1} package program
  shift
  [[ ! -e $STACK/bin/${last##*/} ]] && ! command -v "${last##*/}" >/dev/null || return 0
  mkdir -p "$folder"
  if ! (
    cd "$folder" && { ((EUID != 0)) || apt-get update; } &&
      apt-get install --simulate --no-install-recommends "$name" | awk '/^Inst/ { print $2 }' | xargs apt-get download &&
      for package in *.deb; do dpkg --extract "$package" . || exit; done
  ) >"$folder.log" 2>&1; then
    say "WARNING: $name could not be fetched (see $folder.log)"
    return 0
  fi
  for program in "$@"; do
    printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$folder/usr/lib/$(uname -m)-linux-gnu" \
      "$folder/$program" >"$STACK/bin/${program##*/}"
    chmod +x "$STACK/bin/${program##*/}"
  done
}

# conda-forge has neither PgBouncer nor promtool.
install_pgbouncer() { unpack_debian pgbouncer usr/sbin/pgbouncer; }
install_prometheus() { unpack_debian prometheus usr/bin/{prometheus,promtool}; }

install_valkey() { conda_install valkey valkey-server=9.1.0; }

install_knn() {
  local plugins=$STACK/tools/libexec/opensearch/plugins
  mkdir -p "$plugins"
  if fetch_zip knn "$KNN_PLUGIN" "$plugins/opensearch-knn"; then
    rm -f "$STACK/knn.refused"
  else
    refused knn "Vectors will be scored exactly by script, which is slower on a large catalog."
  fi
}
