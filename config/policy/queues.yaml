# Message brokers: RabbitMQ, Kafka, NATS and ZooKeeper. Celery is left out, since it imports the code that -A names.
patterns:
  LOCAL_NODE: '[\w-]+(@localhost)?'
  ERLANG_COOKIE: '(?s).*get_cookie.*'
  # A client's config can load classes, so it must be one of the installation's own.
  KAFKA_CONFIG: '(/etc/kafka|/opt/(bitnami/)?kafka/config)/[\w.-]+\.properties'
  NATS_URL: '(nats://)?(localhost|127\.0\.0\.1)(:\d+)?'
  # nats replaces `@name` with the words in that file.
  NATS_NAME: '\w[\w.-]*'

programs:
  # environment, report and list_parameters can show passwords.
  - name: rabbitmqctl rabbitmq-diagnostics
    options: &rabbitmq >-
      -n|--node=LOCAL_NODE -p|--vhost=TEXT -q|--quiet -s|--silent -t|--timeout=NUMBER --no-table-headers
      --formatter=json|csv|table|pretty_table|erlang
    reads:
      - {usage: status|cluster_status|ping|version|node_health_check, options: --unit=TEXT}
      - usage: list_queues|list_unresponsive_queues|list_exchanges|list_bindings|list_consumers TEXT...
        options: --online --offline --local
      - list_connections|list_channels|list_vhosts|list_feature_flags|list_user_permissions TEXT...
      - list_users|list_permissions|list_topic_permissions|list_policies|list_operator_policies|list_vhost_limits
    forbids:
      - {usage: eval ERLANG_COOKIE, because: it prints the cluster's cookie}
    allow: [rabbitmqctl list_queues -p shop name messages consumers, rabbitmqctl cluster_status]
    ask: [rabbitmqctl purge_queue mail, rabbitmqctl -n rabbit@far status, rabbitmqctl eval 'halt().']
    deny: ["rabbitmqctl eval 'erlang:get_cookie().'"]

  - name: rabbitmq-diagnostics
    options: *rabbitmq
    reads:
      - alarms|listeners|is_running|is_booting|server_version|erlang_version|runtime_thread_stats|log_location
      - check_running|check_alarms|check_local_alarms|check_port_connectivity|check_virtual_hosts|maybe_stuck
      - check_port_listener|check_protocol_listener TEXT
      - {usage: check_certificate_expiration, options: --unit=TEXT --within=NUMBER}
      - {usage: memory_breakdown, options: --unit=TEXT}
      - {usage: log_tail, options: -N|--number=NUMBER}
    allow: [rabbitmq-diagnostics -q check_running, rabbitmq-diagnostics memory_breakdown --unit MB]
    ask: [rabbitmq-diagnostics observer, rabbitmq-diagnostics environment]

  - name: rabbitmq-queues
    options: *rabbitmq
    reads: [quorum_status TEXT, check_if_node_is_quorum_critical|check_if_node_is_mirror_sync_critical]
    allow: [rabbitmq-queues quorum_status mail]
    ask: [rabbitmq-queues rebalance all]

  - name: rabbitmq-plugins
    options: -q|--quiet -s|--silent -e|--implicitly-enabled -E|--enabled -m|--minimal -v|--verbose
    reads: [list|is_enabled TEXT...]
    allow: [rabbitmq-plugins list -e]
    ask: [rabbitmq-plugins enable rabbitmq_shovel]

  - name: kafka-topics kafka-topics.sh /opt/kafka/bin/kafka-topics.sh
    options: &kafka --bootstrap-server=HOST --command-config=KAFKA_CONFIG
    reads:
      - usage: --list|--describe
        options: >-
          --zookeeper=HOST --topic=TEXT --exclude-internal --under-replicated-partitions --unavailable-partitions
          --under-min-isr-partitions --at-min-isr-partitions --topics-with-overrides
    allow: ["kafka-topics.sh --bootstrap-server localhost:9092 --describe --under-replicated-partitions"]
    ask:
      - kafka-topics.sh --bootstrap-server localhost:9092 --delete --topic mail
      - kafka-topics.sh --bootstrap-server far:9092 --list

  - name: kafka-consumer-groups kafka-consumer-groups.sh /opt/kafka/bin/kafka-consumer-groups.sh
    options: *kafka
    reads:
      - usage: --list|--describe
        options: --group=TEXT --all-groups --members --offsets --state --verbose --timeout=NUMBER
    allow: ["kafka-consumer-groups --bootstrap-server localhost:9092 --describe --group mail"]
    ask: ["kafka-consumer-groups --bootstrap-server localhost:9092 --group mail --reset-offsets --to-latest"]

  - name: kafka-configs kafka-configs.sh /opt/kafka/bin/kafka-configs.sh
    options: *kafka
    reads:
      - usage: --describe
        options: >-
          --entity-type=topics|brokers|clients --entity-name=TEXT --entity-default --topic=TEXT --broker=TEXT --all
    allow: ["kafka-configs.sh --bootstrap-server localhost:9092 --describe --entity-type topics --entity-name mail"]
    ask: ["kafka-configs.sh --bootstrap-server localhost:9092 --alter --topic mail --add-config retention.ms=1"]

  - name: kafka-log-dirs kafka-log-dirs.sh /opt/kafka/bin/kafka-log-dirs.sh
    options: *kafka
    reads: [{usage: --describe, options: --broker-list=TEXT --topic-list=TEXT}]
    allow: ["kafka-log-dirs.sh --bootstrap-server localhost:9092 --describe"]

  - name: >-
      kafka-acls kafka-acls.sh /opt/kafka/bin/kafka-acls.sh
      kafka-reassign-partitions kafka-reassign-partitions.sh /opt/kafka/bin/kafka-reassign-partitions.sh
    options: *kafka
    reads: [{usage: --list, options: --topic=TEXT}]
    allow: ["kafka-reassign-partitions.sh --bootstrap-server localhost:9092 --list"]
    ask: ["kafka-reassign-partitions.sh --bootstrap-server localhost:9092 --cancel"]

  - name: >-
      kafka-broker-api-versions kafka-broker-api-versions.sh /opt/kafka/bin/kafka-broker-api-versions.sh
      kafka-get-offsets kafka-get-offsets.sh /opt/kafka/bin/kafka-get-offsets.sh
    options: *kafka
    reads: [{usage: "", options: --topic=TEXT --time=TEXT}]
    allow: ["kafka-broker-api-versions.sh --bootstrap-server localhost:9092"]

  - name: kafka-metadata-quorum kafka-metadata-quorum.sh /opt/kafka/bin/kafka-metadata-quorum.sh
    options: *kafka
    reads: [{usage: describe, options: --status --replication --human-readable --bootstrap-controller=HOST}]
    allow: ["kafka-metadata-quorum.sh --bootstrap-server localhost:9092 describe --status"]

  # Asking for one topic's metadata with -t can make the broker create that topic.
  - name: kcat kafkacat
    options: -b=HOST -J -q -m=NUMBER
    reads: [-L]
    allow: ["kcat -L -b localhost:9092"]
    ask: ["kcat -P -b localhost:9092 -t mail", "kcat -L -b localhost:9092 -t mail"]

  - name: nats
    options: -s|--server=NATS_URL|HOST -j|--json --timeout=NATS_NAME
    reads:
      - usage: stream|str|s|consumer|con|c ls|list|info|report|state NATS_NAME? NATS_NAME?
        options: -a|--all -n|--names
      - server|srv ls|list|info|ping NATS_NAME?
      - server|srv report connections|accounts|jetstream|health|cpu|mem
      - server|srv check connection|jetstream
      - account info
      - rtt
      - --version
    allow: [nats stream report, nats consumer info MAIL sender, "nats -s nats://localhost:4222 server list"]
    ask: [nats stream purge MAIL, nats consumer next MAIL sender, "nats -s nats://far:4222 stream ls"]

  - name: zkServer.sh zkServer /opt/zookeeper/bin/zkServer.sh /usr/share/zookeeper/bin/zkServer.sh
    reads: [status|version]
    allow: [zkServer.sh status]
    ask: [zkServer.sh restart]
