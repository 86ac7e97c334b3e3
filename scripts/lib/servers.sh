# shellcheck shell=bash
# Each server has prepare_ (fails if it cannot be had), launch_ and ready_.

# shellcheck disable=SC2034 # read by scripts/stack
SERVICES=(postgres redis kafka search elasticsearch s3 mysql)

data_folder() {
  mkdir -p "$RUN/$1"
  ((EUID != 0)) || chown "nobody:$(id -g nobody)" "$RUN/$1"
}

serve() { launch "$1" "${AS_SERVER[@]}" "${@:2}"; }

prepare_postgres() {
  [[ ! -e $RUN/postgres/PG_VERSION ]] || return 0
  data_folder postgres
  (cd "$RUN" && "${AS_SERVER[@]}" "$STACK/tools/bin/initdb" --pgdata postgres --username waypost --auth trust \
    --encoding UTF8 --locale C --locale-provider builtin --builtin-locale C.UTF-8 --no-sync) >"$RUN/postgres.log" 2>&1 ||
    die "postgres could not be set up; its log is $RUN/postgres.log"
}

# Logical WAL is for the sources that are read from the log.
launch_postgres() {
  serve postgres "$STACK/tools/bin/postgres" -D "$RUN/postgres" -h 127.0.0.1 -p "${PORT[postgres]}" -k '' \
    -c max_connections=300 -c shared_buffers=512MB -c max_wal_size=4GB -c wal_level=logical \
    -c max_replication_slots=40 -c max_wal_senders=40
}

ready_postgres() { "$STACK/tools/bin/pg_isready" -h 127.0.0.1 -p "${PORT[postgres]}" -U waypost -d postgres; }

# STACK_REDIS=valkey runs Valkey in its place.
prepare_redis() {
  REDIS_SERVER=$STACK/tools/bin/redis-server
  if [[ ${STACK_REDIS:-} == valkey ]]; then
    install_valkey
    REDIS_SERVER=$STACK/valkey/bin/valkey-server
  fi
  data_folder redis
}

launch_redis() {
  serve redis "$REDIS_SERVER" --bind 127.0.0.1 --port "${PORT[redis]}" --dir "$RUN/redis" \
    --save '' --appendonly yes
}

ready_redis() { [[ $("$STACK/tools/bin/redis-cli" -p "${PORT[redis]}" ping) == PONG ]]; }

prepare_kafka() {
  install_kafka || return 1
  data_folder kafka
  cat >"$RUN/kafka.properties" <<TEXT
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:${PORT[controller]}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:${PORT[kafka]},CONTROLLER://127.0.0.1:${PORT[controller]}
advertised.listeners=PLAINTEXT://127.0.0.1:${PORT[kafka]}
log.dirs=$RUN/kafka
num.partitions=3
offsets.topic.num.partitions=3
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
${STACK_KAFKA_PROPERTIES:-}
TEXT
  [[ ! -e $RUN/kafka/meta.properties ]] || return 0
  (cd "$RUN" && "${AS_SERVER[@]}" "$JVM/bin/java" -cp "$STACK/kafka/*" kafka.tools.StorageTool format \
    --cluster-id d2F5cG9zdC1sb2NhbC0wMQ --config kafka.properties) >"$RUN/kafka.log" 2>&1 ||
    die "kafka could not be set up; its log is $RUN/kafka.log"
}

launch_kafka() {
  [[ ! -e $RUN/kafka.log ]] || mv "$RUN/kafka.log" "$RUN/kafka.log.1"
  serve kafka "$JVM/bin/java" -Xmx768m -cp "$STACK/kafka/*" kafka.Kafka "$RUN/kafka.properties"
}

ready_kafka() { grep -q 'Kafka Server started' "$RUN/kafka.log"; }

ENGINE_HEALTH='/_cluster/health?wait_for_status=yellow&timeout=1s'

# engine_settings SERVICE TRANSPORT_PORT_NAME
# A development disk is often past the watermarks, where the engine would stop taking writes.
engine_settings() {
  cat <<TEXT
discovery.type: single-node
network.host: 127.0.0.1
http.port: ${PORT[$1]}
transport.port: ${PORT[$2]}
path.data: "$RUN/$1/data"
path.logs: "$RUN/$1/logs"
path.repo: ["$RUN/$1/snapshots"]
cluster.routing.allocation.disk.threshold_enabled: false
TEXT
}

prepare_search() {
  install_knn
  local home=$STACK/tools/libexec/opensearch folder
  for folder in '' config data logs snapshots tmp; do data_folder "search/$folder"; done
  cp "$home/config/log4j2.properties" "$RUN/search/config/"
  grep -v -e 'logs/' -e 'HeapDump' "$home/config/jvm.options" >"$RUN/search/config/jvm.options"
  engine_settings search transport >"$RUN/search/config/opensearch.yml"
}

launch_search() {
  serve search env "OPENSEARCH_JAVA_HOME=$JVM" "OPENSEARCH_PATH_CONF=$RUN/search/config" \
    "OPENSEARCH_TMPDIR=$RUN/search/tmp" "$STACK/tools/libexec/opensearch/bin/opensearch"
}

ready_search() { http_ok "${PORT[search]}" "$ENGINE_HEALTH"; }

prepare_elasticsearch() {
  install_elasticsearch || die "Elasticsearch could not be downloaded; see $STACK/elasticsearch.log"
  local home=$STACK/elasticsearch folder
  for folder in '' config data logs snapshots tmp; do data_folder "elasticsearch/$folder"; done
  mkdir -p "$home/plugins"
  cp "$home/config/log4j2.properties" "$RUN/elasticsearch/config/"
  grep -v -e 'file=' -e 'ErrorFile' -e 'HeapDump' "$home/config/jvm.options" >"$RUN/elasticsearch/config/jvm.options"
  { engine_settings elasticsearch elastic_transport; echo 'xpack.security.enabled: false'; } \
    >"$RUN/elasticsearch/config/elasticsearch.yml"
}

launch_elasticsearch() {
  serve elasticsearch env "ES_JAVA_HOME=$JVM" "ES_PATH_CONF=$RUN/elasticsearch/config" "ES_TMPDIR=$RUN/elasticsearch/tmp" \
    'ES_JAVA_OPTS=-Xms1g -Xmx1g' "$STACK/elasticsearch/bin/elasticsearch"
}

ready_elasticsearch() { http_ok "${PORT[elasticsearch]}" "$ENGINE_HEALTH"; }

prepare_s3() {
  conda_install s3 seaweedfs=4.18
  data_folder s3
}

launch_s3() {
  serve s3 env AWS_ACCESS_KEY_ID=waypost AWS_SECRET_ACCESS_KEY=waypost-local "$STACK/s3/bin/weed" -logtostderr server \
    -dir "$RUN/s3" -ip 127.0.0.1 -ip.bind 127.0.0.1 -master.volumeSizeLimitMB 256 -volume.max 100 \
    -master.telemetry=false -volume.preStopSeconds 0 \
    -master.port "${PORT[s3_master]}" -master.port.grpc "${PORT[s3_master_grpc]}" \
    -volume.port "${PORT[s3_volume]}" -volume.port.grpc "${PORT[s3_volume_grpc]}" \
    -filer -filer.port "${PORT[s3_filer]}" -filer.port.grpc "${PORT[s3_filer_grpc]}" \
    -s3 -s3.port "${PORT[s3]}" -s3.port.grpc "${PORT[s3_grpc]}" -s3.port.iceberg 0
}

ready_s3() { http_ok "${PORT[s3]}" /healthz; }

prepare_mysql() {
  install_mysql
  [[ ! -e $RUN/mysql/mysql.ibd ]] || return 0
  data_folder mysql
  (cd "$RUN" && "${AS_SERVER[@]}" "$MYSQL/bin/mysqld" --no-defaults --initialize-insecure \
    "--datadir=$RUN/mysql") >"$RUN/mysql.log" 2>&1 || die "mysql could not be set up; its log is $RUN/mysql.log"
}

# Its log has MySQL's default settings, but for GTIDs. The socket is in the data folder.
launch_mysql() {
  serve mysql "$MYSQL/bin/mysqld" --no-defaults "--datadir=$RUN/mysql" --socket=mysql.sock --mysqlx=OFF \
    --bind-address=127.0.0.1 "--port=${PORT[mysql]}" "--server-id=${PORT[mysql]}" --max-connections=300 \
    --gtid-mode=ON --enforce-gtid-consistency=ON
}

ready_mysql() { "$MYSQL/bin/mysql" --no-defaults -h 127.0.0.1 -P "${PORT[mysql]}" -u root -e 'DO 1'; }
