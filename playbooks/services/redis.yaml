name: redis
target: host
extends: service
replaces: [service_name, unit_names, answers, complaint, own_log]

probes:
  servers: pgrep -a '^redis-server'
  info: >-
    timeout 2 redis-cli -p {{ server_port }} info
    | grep -E '^(.?(ERR|NOAUTH|LOADING|DENIED|BUSY)|(uptime_in_seconds|loading|connected_clients|maxclients|rejected_connections|used_memory|maxmemory|maxmemory_policy|total_system_memory|evicted_keys|rdb_last_save_time|rdb_changes_since_last_save|rdb_last_bgsave_status|aof_last_write_status|role|master_host|master_port|master_link_[a-z_]*|connected_slaves|db[0-9]+):)'
  room: "{% if is_at_limit %}grep MemAvailable /proc/meminfo{% endif %}"
  # This reads every key, so it is only for a few of them. A long word in a name may be a session's secret.
  largest_keys: >-
    {% if is_at_limit and key_count <= 20000 %}timeout 3 redis-cli -p {{ server_port }} --memkeys | grep '^Biggest'
    | sed -E 's/[A-Za-z0-9_-]{20,}/…/'{% endif %}
  settings: "{% if answers and 'Backup' in labels.alertname %}timeout 2 redis-cli -p {{ server_port }} config get save{% endif %}"
  folder: "{% if cannot_save %}timeout 2 redis-cli -p {{ server_port }} config get dir{% endif %}"
  server_log: "{% if cannot_save or not answers %}{{ sudo }} tail -q -n 8 /var/log/redis/redis-server.log /var/log/redis/redis.log{% endif %}"
  # How many connections come from each address, and from each process of this host.
  clients: >-
    {% if is_crowded %}ss -Htn 'sport = :{{ server_port }}' | awk '{sub(/:[0-9]+$/, "", $5); print $5}' | sort | uniq -c | sort -rn | head -n 3{% endif %}
  local_clients: >-
    {% if is_crowded %}{{ sudo }} ss -Htnp 'dport = :{{ server_port }}' | grep -oE '"[^"]+",pid=[0-9]+' | sort | uniq -c | sort -rn | head -n 3{% endif %}

values:
  service_name: "'Redis'"
  ports: probes.servers.stdout | rows(':(?<port>\\d+)\\b') | map(attribute='port') | list
  # One on another port is not the alert's if a unit is down.
  server_port: labels.instance | default('') | extract('^rediss?://.*:(\\d+)') or (ports | first if ports and 6379 not in ports and running == units | list else 6379)
  unit_names: "['redis-server', 'redis.service', 'redis@']"
  answers: probes.info.stdout or 'max number of clients' in probes.info.stderr
  complaint: probes.info.stderr | trim or 'it gave no answer within 2 s'
  own_log: >-
    (probes.server_log.stdout | grep(' # ') | join('\n') | grep('WARNING', false))[-4:] | join('\n')
  info: probes.info.stdout | fields
  key_count: probes.info.stdout | rows('keys=(?<keys>\\d+)') | map(attribute='keys') | sum
  is_at_limit: info.maxmemory and info.used_memory * 10 >= info.maxmemory * 9
  largest_key: probes.largest_keys.stdout | rows('found \'?"?(?<name>.*?)"?\'? has (?<bytes>\\d+) bytes') | sort(attribute='bytes') | last
  how_full: >-
    'Redis holds ' ~ info.used_memory | size ~ ' in ' ~ key_count | counted('key') ~ ' against a maxmemory of ' ~ info.maxmemory | size
  refuses_writes: info.maxmemory_policy == 'noeviction' or ('volatile' in info.maxmemory_policy and not probes.info.stdout | grep('expires=[1-9]'))
  cannot_save: "'_status:err' in probes.info.stdout"
  is_turning_away: "'max number of clients' in probes.info.stdout ~ probes.info.stderr"
  is_crowded: is_turning_away or (info.maxclients and info.connected_clients * 10 >= info.maxclients * 8)
  client: probes.clients.stdout | table('count address') | first
  local_client: probes.local_clients.stdout | rows('(?<count>\\d+) "(?<name>.*)",pid=(?<pid>\\d+)') | first

findings:
  - when: is_crowded
    say: >-
      {% if is_turning_away %}Redis is at its maxclients, and turns new clients away{% else %}Redis has {{ info.connected_clients }}
      clients of the {{ info.maxclients }} that it allows{% endif %}.
      {% if local_client and (not client or local_client.count * 2 > client.count) %}{{ local_client.name }} (PID {{ local_client.pid }}) holds
      {{ local_client.count }} connections.{% elif client %}{{ client.count }} come from {{ client.address }}.{% endif %}
    next: Restart that client or shrink its pool. If they are all needed, raise maxclients.

  - when: not found and probes.info.stdout and not info.role
    say: "Redis answers on port {{ server_port }}, and stanch cannot ask it more: {{ probes.info.stdout | trim }}"
    next: If it wants a password, set REDISCLI_AUTH for stanch's user on the host, for an account that may only run INFO.

  - when: info.loading
    say: Redis is loading its data from disk, and serves nothing until that is done.
    next: Let it finish. A restart would begin again.

  - when: cannot_save
    say: >-
      Redis cannot save to {{ probes.folder.stdout | extract('^/.*') or 'disk' }}, which by default makes it refuse writes.
      Its last good save was at {{ info.rdb_last_save_time | time }}.
    quote: "{{ probes.server_log.stdout | grep('(?i)failed|error.*:|can.t') | last or '' }}"
    next: Mend that, then run BGSAVE. Do not restart it, which would lose its {{ info.rdb_changes_since_last_save }} unsaved changes.

  # A fork for a save can double what it holds, so the host must have room for that too.
  - when: is_at_limit and refuses_writes and (probes.room.stdout | fields).MemAvailable | default(0) > info.maxmemory * 2
    say: &full >-
      {{ how_full }}, and at that limit its policy {{ info.maxmemory_policy }} refuses writes.
      {% if largest_key and largest_key.bytes * 4 > info.used_memory %}The key {{ largest_key.name }} takes {{ largest_key.bytes | size }}.{% endif %}
    next: A higher limit lasts until Redis restarts, unless it is written in its config. If the data only grows, it buys time.
    remedy: more_memory

  - when: not found and is_at_limit and refuses_writes
    say: *full
    next: The host has no room for a higher limit. Remove keys that are not needed, or give it more memory.

  - when: not found and is_at_limit
    say: "{{ how_full }}, and has evicted {{ info.evicted_keys }} keys to stay there, as {{ info.maxmemory_policy }} asks."

  - when: info.master_link_status | default('') == 'down'
    say: >-
      This replica has {% if info.master_link_down_since_seconds | default(-1) >= 0 %}had no link to its primary {{ info.master_host }}:{{ info.master_port }}
      for {{ info.master_link_down_since_seconds | duration }}{% else %}never reached its primary {{ info.master_host }}:{{ info.master_port }}{% endif %}.
    next: Check that the primary is up, within reach, and takes this replica's password.

  - when: not found and info.total_system_memory and info.used_memory * 10 > info.total_system_memory * 7
    say: >-
      Redis holds {{ info.used_memory | size }} of the host's {{ info.total_system_memory | size }}, in {{ key_count }} keys
      {%- if not info.maxmemory %}, and has no maxmemory{% endif %}.

  - when: not found and probes.settings.status == 0 and (probes.settings.stdout | trim) == 'save'
    say: Redis takes no snapshots, since its `save` setting is empty. The last, or its start, was at {{ info.rdb_last_save_time | time }}.

  - when: not found and info.role
    say: >-
      Redis answers on port {{ server_port }} as a {{ 'replica' if info.role == 'slave' else 'primary with ' ~ info.connected_slaves | counted('replica') }},
      and has {{ info.connected_clients | counted('client') }} and {{ info.used_memory | size }} of data. It has turned away
      {{ info.rejected_connections | counted('connection') }} since it started, {{ info.uptime_in_seconds | duration }} ago.

prompt: Never flush Redis, delete keys or change its eviction policy. It may hold the only copy of its data.

remedies:
  more_memory:
    run: "{% if is_at_limit %}redis-cli -p {{ server_port }} config set maxmemory {{ info.maxmemory * 3 // 2 }}{% endif %}"
    verify: >-
      redis-cli -p {{ server_port }} info memory
      | awk -F : '$1 == "used_memory" {used = $2} $1 == "maxmemory" {limit = $2} END {exit !(used + 0 < 0.9 * limit)}'
    undo: redis-cli -p {{ server_port }} config set maxmemory {{ info.maxmemory }}
    settle: 10s

tests:
  - probes:
      servers: &server "80 /usr/bin/redis-server 127.0.0.1:6380"
      units: &unit redis-server.service active
      info: &at_limit "role:master\r\nused_memory:104857000\r\nmaxmemory:104857600\r\nmaxmemory_policy:noeviction\r\ndb0:keys=40,expires=0"
      room: "MemAvailable: 4000000 kB"
      largest_keys: "Biggest   list found '\"jobs\"' has 94371840 bytes"
    findings: The key jobs takes 90 MiB
    remedy: more_memory
    runs: -p 6380 config set maxmemory 157286400
  - probes: {servers: *server, units: *unit, info: *at_limit, room: "MemAvailable: 90000 kB"}
    findings: no room for a higher limit
  - probes: {servers: *server, units: *unit, info: ERR max number of clients reached, clients: 9990 192.0.2.9, local_clients: ""}
    findings: 9990 come from 192.0.2.9
  - probes: {servers: "", info: {status: 1, stderr: "timeout: failed to run command 'redis-cli': No such file or directory"}, units: ""}
    findings: cannot look at Redis here
  - probes: {servers: *server, units: *unit, info: NOAUTH Authentication required.}
    findings: cannot ask it more
  - probes:
      servers: *server
      units: *unit
      info: "role:slave\nmaster_host:192.0.2.9\nmaster_port:6379\nmaster_link_status:down\nmaster_link_down_since_seconds:400"
    findings: no link to its primary 192.0.2.9:6379 for 6m
  - probes:
      servers: *server
      units: "redis-server.service failed\nredis-server@cache.service active"
      info: {status: 1, stderr: "Could not connect to Redis at 127.0.0.1:6379: Connection refused"}
    findings: cannot tell which unit
