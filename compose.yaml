# The servers that Waypost needs, on loopback. For Elasticsearch in place of OpenSearch, start `elasticsearch`
# instead of `search`.
name: waypost

x-healthcheck: &healthcheck
  interval: 3s
  timeout: 10s
  retries: 60

services:
  postgres:
    image: postgres:18.6
    command: [postgres, -c, max_connections=300, -c, wal_level=logical]
    environment:
      POSTGRES_USER: waypost
      POSTGRES_DB: postgres
      POSTGRES_HOST_AUTH_METHOD: trust
    ports: ["127.0.0.1:${STACK_POSTGRES_PORT:-5432}:5432"]
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, waypost, -d, postgres]

  redis:
    image: redis:8.8.0
    command: [redis-server, --appendonly, "yes"]
    ports: ["127.0.0.1:${STACK_REDIS_PORT:-6379}:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, redis-cli, ping]

  kafka:
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:9094,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:${STACK_KAFKA_PORT:-9092},INSIDE://kafka:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 3
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:${STACK_KAFKA_PORT:-9092}:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:9094", --list]

  # This image has the k-NN plugin.
  search:
    image: opensearchproject/opensearch:3.5.0
    environment:
      discovery.type: single-node
      path.repo: /usr/share/opensearch/data/snapshots
      cluster.routing.allocation.disk.threshold_enabled: "false"
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      OPENSEARCH_JAVA_OPTS: -Xms1g -Xmx1g
    ports: ["127.0.0.1:${STACK_SEARCH_PORT:-9200}:9200"]
    volumes: ["opensearch:/usr/share/opensearch/data"]
    healthcheck: &search-healthcheck
      <<: *healthcheck
      test: [CMD, curl, --fail, --silent, "http://localhost:9200/_cluster/health?wait_for_status=yellow&timeout=2s"]

  elasticsearch:
    profiles: [elasticsearch]
    image: elasticsearch:9.1.0
    environment:
      discovery.type: single-node
      path.repo: /usr/share/elasticsearch/data/snapshots
      cluster.routing.allocation.disk.threshold_enabled: "false"
      xpack.security.enabled: "false"
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    ports: ["127.0.0.1:${STACK_ELASTICSEARCH_PORT:-9200}:9200"]
    volumes: ["elasticsearch:/usr/share/elasticsearch/data"]
    healthcheck: *search-healthcheck

  s3:
    profiles: [s3]
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -dir=/data, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: waypost
      AWS_SECRET_ACCESS_KEY: waypost-local
    ports: ["127.0.0.1:${STACK_S3_PORT:-8333}:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8333/healthz"]

  # For a shop's own outbox. Waypost keeps nothing in it.
  mysql:
    profiles: [mysql]
    image: mysql:8.4.2
    command: [--gtid-mode=ON, --enforce-gtid-consistency=ON]
    environment:
      MYSQL_ALLOW_EMPTY_PASSWORD: "yes"
    ports: ["127.0.0.1:${STACK_MYSQL_PORT:-3306}:3306"]
    volumes: ["mysql:/var/lib/mysql"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, mysql, -h, 127.0.0.1, -u, root, -e, DO 1]

  # WAYPOST_API_TOKEN=… docker compose --profile worker up. It will not start without a token.
  worker:
    profiles: [worker]
    build: .
    command: [sh, -c, waypost-worker migrate && exec waypost-worker run]
    environment:
      WAYPOST_DATABASE_URL: postgres://waypost@postgres/postgres
      WAYPOST_REDIS_URL: redis://redis
      WAYPOST_KAFKA_BROKERS: kafka:9094
      WAYPOST_SEARCH_URL: http://search:9200
      WAYPOST_HTTP_LISTEN: 0.0.0.0:8080
      WAYPOST_API_TOKEN: ${WAYPOST_API_TOKEN:-}
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
      kafka: { condition: service_healthy }
      search: { condition: service_healthy }
    ports: ["127.0.0.1:${STACK_HTTP_PORT:-8080}:8080"]
    volumes: ["worker:/var/lib/waypost"]
    stop_grace_period: 35s
    healthcheck:
      <<: *healthcheck
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]

volumes:
  worker:
  postgres:
  redis:
  kafka:
  opensearch:
  elasticsearch:
  s3:
  mysql:
