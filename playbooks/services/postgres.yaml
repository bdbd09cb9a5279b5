# With `sudo: true` it asks as the user postgres. Otherwise stanch's user needs a role of its name, with pg_monitor.
name: postgres
target: host
extends: service
replaces: [service_name, unit_names, units, named_unit, answers, complaint, own_log]

probes:
  sockets: ls -d /run/postgresql/.s.PGSQL.* /tmp/.s.PGSQL.* 2>/dev/null
  ready: pg_isready -t 2 -p {{ server_port }}
  # A query is shown only up to its first value.
  activity: >-
    {% if answers %}cd / && {% if sudo %}sudo -n -u postgres{% endif %} psql -X -w -At -p {{ server_port }} -d postgres -c "
    with a as (select pid, usename, application_name as app, coalesce(host(client_addr), 'this host') as client, state,
    extract(epoch from now() - backend_start)::int as age, extract(epoch from now() - xact_start)::int as open_for,
    extract(epoch from now() - state_change)::int as idle_for, extract(epoch from xact_start)::bigint as began,
    left(split_part(split_part(query, '''', 1), '=', 1), 100) as query, wait_event_type from pg_stat_activity where datname is not null and usename is not null and pid <> pg_backend_pid())
    select json_build_object('limit', current_setting('max_connections')::int, 'used', (select count(*) from a),
    'uptime', extract(epoch from now() - pg_postmaster_start_time())::int,
    'clients', (select row_to_json(c) from (select count(*), usename, app, client, state, max(age) as age from a group by 2, 3, 4, 5 order by 1 desc limit 1) c),
    'blocker', (select row_to_json(b) from (select * from a join (select unnest(pg_blocking_pids(pid)) as pid, count(*) as waiting from a
    where wait_event_type = 'Lock' group by 1) w using (pid) where cardinality(pg_blocking_pids(pid)) = 0 order by waiting desc limit 1) b),
    'waiting', (select count(*) from a where wait_event_type = 'Lock'),
    'oldest', (select row_to_json(o) from (select *, (select count(*) from pg_locks l where l.pid = a.pid) as locks from a
    where open_for is not null order by open_for desc limit 1) o))"{% endif %}
  replication: >-
    {% if answers and labels.alertname | grep('Replica|Slot|Lag') %}cd / && {% if sudo %}sudo -n -u postgres{% endif %}
    psql -X -w -At -p {{ server_port }} -d postgres -c "select json_build_object('standby', pg_is_in_recovery(),
    'paused', case when pg_is_in_recovery() then pg_is_wal_replay_paused() end, 'receiver', (select status from pg_stat_wal_receiver),
    'behind', extract(epoch from now() - pg_last_xact_replay_timestamp())::int,
    'unapplied', pg_wal_lsn_diff(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()),
    'slot', (select row_to_json(s) from (select slot_name as name, coalesce(pg_wal_lsn_diff(case when pg_is_in_recovery()
    then pg_last_wal_replay_lsn() else pg_current_wal_lsn() end, restart_lsn), 0) as kept from pg_replication_slots where not active
    order by 2 desc limit 1) s))"{% endif %}
  tables: >-
    {% if answers and labels.alertname | grep('Vacuum|Analyz|Tuples|Bloat|Index') %}cd / && {% if sudo %}sudo -n -u postgres{% endif %}
    psql -X -w -At -p {{ server_port }} -d {{ labels.datname | default('postgres') }} -c "select json_build_object(
    'autovacuum', current_setting('autovacuum'), 'invalid', (select min(indexrelid::regclass::text) from pg_index where not indisvalid),
    'worst', (select row_to_json(t) from (select relid::regclass as name, n_dead_tup as dead, n_live_tup as live, reloptions::text as options,
    extract(epoch from now() - greatest(last_vacuum, last_autovacuum))::int as vacuumed from pg_stat_user_tables join pg_class on oid = relid
    order by {% if labels.relname %}pg_class.relname = '{{ labels.relname }}' desc,{% endif %} 2 desc limit 1) t))"{% endif %}
  # For when it does not let stanch in: its processes' titles say whose they are.
  backends: >-
    {% if answers and probes.activity.status != 0 %}pgrep -af '^postgres: ' | grep -oE '[^ ]+ [^ ]+ (\[local\]|[^ ]+\([0-9]+\))' | cut -d '(' -f 1
    | sort | uniq -c | sort -rn | head -n 3{% endif %}
  clusters: "{% if not answers and units | length > 1 %}pg_lsclusters -h{% endif %}"
  server_log: >-
    {% if not answers %}{{ sudo }} tail -q -n 6 /var/log/postgresql/*.log
    {% elif labels.alertname | grep('Dead[Ll]ock|Rollback') %}{{ sudo }} tail -q -n 1000 /var/log/postgresql/*.log
    | grep -E 'ERROR: |CONTEXT: +while ' | sed "s/: \".*//; s/'.*//" | tail -n 20{% endif %}

values:
  service_name: "'PostgreSQL'"
  ports: probes.sockets.stdout | rows('PGSQL\\.(?<port>\\d+)$') | map(attribute='port') | list
  # One on another port is not the alert's if a unit is down.
  server_port: labels.server | default('') | extract(':(\\d+)$') or (ports | first if ports and 5432 not in ports and running == units | list else 5432)
  unit_names: "['postgresql.service', 'postgresql@', 'postgresql-1', 'patroni']"
  # On Debian, postgresql.service only stands for the others.
  units: probes.units.stdout | table('name state') | rejectattr('name', 'eq', 'postgresql.service' if '@' in probes.units.stdout else '') | list
  cluster: probes.clusters.stdout | table('version name port rest') | selectattr('port', 'eq', server_port | int) | first
  named_unit: "'postgresql@' ~ cluster.version ~ '-' ~ cluster.name ~ '.service' if cluster else units | length == 1 and units[0].name"
  answers: probes.ready.status == 0
  complaint: (probes.ready.stdout or probes.ready.stderr) | trim
  own_log: probes.server_log.stdout | grep('FATAL|PANIC|could not|syntax error|invalid value|unrecognized') | join('\n')
  is_turning_away: probes.activity.stderr | grep('too many clients|remaining connection slots')
  backends: probes.backends.stdout | table('count user database client') | first
  db: probes.activity.stdout | json if probes.activity.status == 0 else {}
  blocker: db.blocker
  blocks: >-
    'PID ' ~ blocker.pid ~ ' (' ~ blocker.usename ~ (', ' ~ blocker.app if blocker.app and blocker.app != blocker.usename else '') ~ ', from ' ~ blocker.client ~ ') heads a queue of '
    ~ db.waiting | counted('session') ~ ' waiting for locks'
  replica: probes.replication.stdout | json if probes.replication.status == 0 else {}
  tables: probes.tables.stdout | json if probes.tables.status == 0 else {}
  errors: >-
    probes.server_log.stdout | grep('ERROR: +' ~ ('deadlock' if 'dead' in labels.alertname | lower else ''))

findings:
  - when: probes.ready.status == 1
    say: PostgreSQL is starting, recovering or shutting down, and turns connections away until that is done.
    quote: "{{ probes.server_log.stdout | lines | last or '' }}"
    next: Let it finish. A restart would begin its recovery again.

  - when: is_turning_away
    say: >-
      PostgreSQL has no connection left{% if backends %}: {{ backends.count }} are held by {{ backends.user }} on
      {{ backends.database }}, from {{ backends.client }}{% endif %}.
    next: &pool Shrink that client's pool or restart it. Raising max_connections needs a restart of PostgreSQL.

  - when: not found and answers and probes.activity.status != 0
    say: "PostgreSQL takes connections on port {{ server_port }}, and stanch cannot ask it more: {{ probes.activity.stderr | extract('FATAL: +(.*)') or probes.activity.stderr | lines | last }}"
    quote: "{% if backends %}By its process list, {{ backends.user }} from {{ backends.client }} holds most connections: {{ backends.count }}.{% endif %}"
    next: Give stanch's user a role of its own name, with pg_monitor.

  # Its client has gone quiet in the middle of a transaction. Ending it loses nothing that was committed. A dump's
  # leader, though, is idle while its workers run.
  - when: blocker and blocker.state == 'idle in transaction' and blocker.idle_for >= 30 and not blocker.app is startingwith('pg_')
    say: "{{ blocks }}, and has been idle in its transaction for {{ blocker.idle_for | duration }}. Ending it rolls that transaction back."
    quote: "{{ blocker.query }}"
    next: Set idle_in_transaction_session_timeout, and find why that client did not commit.
    remedy: end_idle_blocker

  - when: not found and blocker and ((blocker.open_for or 0) >= 5 or db.waiting >= 5)
    say: "{{ blocks }}{% if blocker.open_for is number %}. Its transaction began {{ blocker.open_for | duration }} ago, and it is {{ blocker.state }}{% endif %}."
    quote: "{{ blocker.query }}"
    next: It may be a migration or a backup. End it with pg_terminate_backend({{ blocker.pid }}) if it can be run again, or else cancel what waits.

  # Sessions that pile up behind a lock are its victims.
  - when: db and db.used * 10 >= db.limit * 7 and not (blocker and db.waiting * 2 > db.clients.count)
    say: >-
      {{ db.used }} of PostgreSQL's {{ db.limit }} connections are taken, {{ db.clients.count }} of them by {{ db.clients.usename }}
      {%- if db.clients.app and db.clients.app != db.clients.usename %} ({{ db.clients.app }}){% endif %} from {{ db.clients.client }}
      {%- if db.clients.state %}. Those are {{ db.clients.state }}, and up to {{ db.clients.age | duration }} old{% endif %}.
    next: *pool

  - when: replica.slot
    say: Nothing reads the replication slot {{ replica.slot.name }}, which makes PostgreSQL keep {{ replica.slot.kept | size }} of WAL.
    next: Bring its consumer back. Drop the slot only if that is gone for good, since it would have to be copied anew.

  - when: replica.standby and (replica.paused or replica.receiver != 'streaming' or replica.unapplied)
    say: >-
      {% if replica.paused %}Replay on this standby has been paused{% elif replica.receiver != 'streaming' %}This standby is not
      streaming from its primary{% else %}This standby has {{ replica.unapplied | size }} of WAL still to apply{% endif %}
      {%- if replica.behind %}, and its last transaction is {{ replica.behind | duration }} old{% endif %}.
    next: "{{ 'Run pg_wal_replay_resume() once nobody needs the pause.' if replica.paused else 'Its log says what it waits for.' }}"

  - when: tables.invalid and 'Index' in labels.alertname
    say: The index {{ tables.invalid }} is invalid, so queries do not use it. A CREATE INDEX CONCURRENTLY failed, or still runs.
    next: If none is running, use REINDEX INDEX CONCURRENTLY.

  - when: not found and tables.worst and tables.worst.dead >= 1000 and tables.worst.dead * 10 > tables.worst.live
    say: >-
      The table {{ tables.worst.name }} has {{ tables.worst.dead }} dead rows to {{ tables.worst.live }} live ones, and was
      {{ 'last vacuumed ' ~ tables.worst.vacuumed | duration ~ ' ago' if tables.worst.vacuumed is number else 'never vacuumed' }}.
      {% if tables.autovacuum == 'off' %}Autovacuum is off.
      {% elif (tables.worst.options or '') | grep('autovacuum_enabled=(off|false)') %}Autovacuum is off for it.
      {% elif db.oldest and db.oldest.open_for > 600 %}PID {{ db.oldest.pid }} has had a transaction open for
      {{ db.oldest.open_for | duration }}, which keeps vacuum from removing them.{% endif %}
    next: Remove what holds vacuum back, then VACUUM the table. VACUUM FULL would lock it.

  - when: not found and answers and errors
    say: >-
      PostgreSQL's latest such error: {{ errors | last }}
    quote: "{{ probes.server_log.stdout | lines | last | extract('CONTEXT: +(.*)') }}"
    next: The statements are in its log, under that line.

  - when: not found and db.oldest and (db.oldest.open_for >= 600 or db.oldest.locks >= 500)
    say: >-
      PID {{ db.oldest.pid }} ({{ db.oldest.usename }}, from {{ db.oldest.client }}) has had a transaction open for
      {{ db.oldest.open_for | duration }}, and holds {{ db.oldest.locks }} locks.
    quote: "{{ db.oldest.query }}"

  - when: not found and db
    say: >-
      PostgreSQL answers on port {{ server_port }}, with {{ db.used }} of {{ db.limit }} connections taken and no long wait for a
      lock. It started {{ db.uptime | duration }} ago.

prompt: >-
  Look for the one session, slot or table behind it. Never restart a PostgreSQL that answers, and never remove a file
  from its data folder.

remedies:
  # The conditions keep it from ending a session that has moved on, or a later one with the same PID.
  end_idle_blocker:
    run: >-
      {% if sudo %}sudo -n -u postgres{% endif %} psql -X -w -p {{ server_port }} -d postgres -c "select pg_terminate_backend(pid)
      from pg_stat_activity where pid = {{ blocker.pid }} and state = 'idle in transaction'
      and extract(epoch from xact_start)::bigint = {{ blocker.began }}"
    verify: >-
      {% if sudo %}sudo -n -u postgres{% endif %} psql -X -w -At -p {{ server_port }} -d postgres -c "select count(*)
      from pg_stat_activity where {{ blocker.pid }} = any(pg_blocking_pids(pid))" | grep -x 0
    settle: 20s

tests:
  - probes:
      sockets: &socket /run/postgresql/.s.PGSQL.5432
      units: &unit postgresql@15-main.service active
      ready: &ready accepting connections
      activity: >-
        {"limit": 100, "used": 9, "uptime": 9000, "waiting": 7, "blocker": {"pid": 80, "usename": "shop", "app": "worker", "client": "192.0.2.9",
        "state": "idle in transaction", "idle_for": 400, "open_for": 401, "began": 1798859460, "query": "update carts"}}
    findings: PID 80 (shop, worker, from 192.0.2.9) heads a queue of 7 sessions waiting for locks
    remedy: end_idle_blocker
    runs: pid = 80
  - probes:
      sockets: *socket
      units: *unit
      ready: *ready
      activity: >-
        {"limit": 100, "used": 9, "uptime": 9000, "waiting": 7, "blocker": {"pid": 80, "usename": "shop", "app": "", "client": "192.0.2.9",
        "state": "active", "idle_for": 400, "open_for": 400, "query": "alter table carts"}}
    findings: It may be a migration
  - probes:
      sockets: *socket
      units: *unit
      ready: *ready
      activity: {status: 2, stderr: "FATAL:  sorry, too many clients already"}
      backends: 97 shop orders 192.0.2.9
    findings: 97 are held by shop on orders, from 192.0.2.9
  - probes: {sockets: *socket, units: *unit, ready: *ready, activity: {status: 2, stderr: 'FATAL:  role "stanch" does not exist'}}
    findings: role "stanch" does not exist
  - labels: {alertname: PostgresqlReplicationLag}
    probes:
      sockets: *socket
      units: *unit
      ready: *ready
      activity: &calm '{"limit": 100, "used": 9, "uptime": 9000, "blocker": null, "oldest": null}'
      replication: '{"standby": true, "paused": false, "receiver": null, "behind": 900, "unapplied": 0, "slot": null}'
    findings: is not streaming from its primary, and its last transaction is 15m old
  - probes: {sockets: *socket, units: *unit, ready: *ready, activity: *calm}
    findings: 9 of 100 connections
  - probes: {sockets: *socket, units: *unit, ready: {status: 1, stdout: rejecting connections}, server_log: "LOG:  redo in progress"}
    findings: Let it finish
  - probes:
      sockets: ""
      units: "postgresql@15-main.service inactive\npostgresql@15-old.service failed"
      ready: {status: 2, stdout: no response}
      clusters: "15 main 5432 down postgres\n15 old 5433 down postgres"
      server_log: ""
      state: ActiveState=inactive
      log: ""
    findings: postgresql@15-main.service was stopped
