# Database clients and their tools, and the words that SQL may hold.
variables: [PGUSER, PGPASSWORD, PGPORT, PGCONNECT_TIMEOUT, MYSQL_PWD, REDISCLI_AUTH]

sql:
  # In order: keywords and types; aggregates; numbers; text; time; arrays and JSON; PostgreSQL; MySQL; ClickHouse.
  calls: >-
    select from where and or not in exists any all some as on using join lateral by having over filter group within
    partition union intersect except case when then else between like ilike is distinct limit offset values row array
    materialized rollup cube sets grouping interval zone explain analyze cast convert if ifnull nullif isnull coalesce
    numeric decimal char varchar timestamp timestamptz prewhere

    count sum avg min max stddev stddev_pop stddev_samp variance bool_and bool_or every array_agg string_agg json_agg
    jsonb_agg json_object_agg jsonb_object_agg group_concat any_value percentile_cont percentile_disc mode row_number
    rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value

    abs round trunc floor ceil ceiling mod div power pow sqrt ln log sign greatest least width_bucket

    length char_length octet_length lower upper left right substr substring substring_index trim ltrim rtrim btrim lpad
    rpad concat concat_ws replace position strpos locate instr split_part starts_with format quote_ident quote_literal
    regexp_replace regexp_match regexp_matches regexp_like regexp_substr md5 to_char to_number host

    now age extract date time date_trunc date_part date_bin date_add date_sub date_format datediff timediff
    timestampdiff timestampadd clock_timestamp statement_timestamp transaction_timestamp current_timestamp current_date
    curdate curtime sysdate utc_timestamp unix_timestamp from_unixtime to_timestamp to_date make_interval timezone
    justify_interval time_to_sec sec_to_time year month day hour minute second

    unnest cardinality array_length array_to_string array_position string_to_array generate_series to_json to_jsonb
    row_to_json json_build_object jsonb_build_object jsonb_pretty jsonb_array_length jsonb_typeof json_extract
    json_unquote json_object json_length

    version current_database current_schema current_user current_setting inet_server_addr inet_server_port
    inet_client_addr pg_backend_pid pg_blocking_pids pg_safe_snapshot_blocking_pids pg_postmaster_start_time
    pg_conf_load_time pg_size_pretty pg_size_bytes pg_database_size pg_relation_size pg_total_relation_size
    pg_table_size pg_indexes_size pg_tablespace_size pg_column_size pg_tablespace_location pg_relation_filepath
    pg_is_in_recovery pg_is_wal_replay_paused pg_get_wal_replay_pause_state pg_current_wal_lsn pg_current_wal_flush_lsn
    pg_current_wal_insert_lsn pg_last_wal_receive_lsn pg_last_wal_replay_lsn pg_last_xact_replay_timestamp
    pg_wal_lsn_diff pg_walfile_name pg_walfile_name_offset pg_current_xlog_location pg_xlog_location_diff
    pg_last_xlog_receive_location pg_last_xlog_replay_location pg_ls_waldir pg_ls_archive_statusdir pg_ls_tmpdir
    pg_current_logfile pg_control_checkpoint pg_control_system pg_control_recovery pg_current_snapshot pg_snapshot_xmin
    txid_current_snapshot txid_snapshot_xmin mxid_age pg_get_indexdef pg_get_constraintdef pg_get_viewdef
    pg_get_triggerdef pg_get_expr pg_get_userbyid pg_encoding_to_char pg_typeof pg_table_is_visible pg_partition_tree
    pg_has_role has_table_privilege has_database_privilege has_schema_privilege format_type to_regclass obj_description

    database schema user connection_id format_bytes format_pico_time gtid_subset gtid_subtract inet_ntoa field
    find_in_set

    uptime hostname currentdatabase today yesterday todate todatetime tostring touint64 toint64 tofloat64 toyyyymm
    tostartofminute tostartoffiveminutes tostartofhour tostartofday tostartofinterval tounixtimestamp formatdatetime
    formatreadablesize formatreadablequantity formatreadabletimedelta countif sumif avgif maxif minif uniq uniqexact
    argmax argmin quantile quantiles median topk grouparray arrayjoin arraystringconcat has empty notempty multiif
    intdiv startswith endswith match normalizequery normalizedqueryhash
  # In order: statements and clauses that change or lock; functions that PostgreSQL can call without brackets, as
  # `alias.function`; ClickHouse settings that name a file; what may hold a secret, such as the schema `mysql`.
  doubtful: >-
    insert update delete merge into create drop alter truncate grant revoke lock share call do copy execute refresh
    outfile dumpfile procedure parallel next nextval setval uescape

    lo_import lo_export lo_unlink lo_create lo_creat dblink dblink_exec dblink_connect http_get ts_stat setseed
    brin_summarize_new_values gin_clean_pending_list pg_terminate_backend pg_cancel_backend pg_read_file
    pg_read_binary_file pg_ls_dir pg_stat_file pg_sleep pg_sleep_for pg_sleep_until pg_promote pg_advisory_lock
    pg_drop_replication_slot pg_create_physical_replication_slot pg_create_restore_point pg_backup_start
    pg_start_backup pg_stat_reset_shared pg_stat_reset_slru pg_stat_reset_single_table_counters
    pg_stat_reset_single_function_counters pg_stat_reset_replication_slot pg_stat_reset_subscription_stats

    format_schema output_format_schema format_template_resultset format_template_row
    input_format_record_errors_file_path

    password passwd pass pwd passphrase password_hash password_digest encrypted_password hashed_password user_pass
    secret secrets client_secret secret_key token tokens access_token refresh_token auth_token api_token api_key
    api_keys apikey private_key credentials mysql grants fds pg_user_mapping pg_user_mappings user_mapping_options
    umoptions pg_subscription subconninfo pg_hba_file_rules named_collections
  credentials: pg_shadow pg_authid rolpassword authentication_string global_priv slave_master_info mysql_users

patterns:
  # Perl runs a name that ends in `|`.
  SLOW_LOG: '/[\w/-]+(\.[\w-]+)*\.log(\.[0-9]+)?'
  # Given an empty query, a client may run its standard input.
  NOTHING: ''
  DATABASE: '\w[\w-]*'
  # A name, or a URL of this machine. Anything else could be a connection string.
  PG_DATABASE: '\w[\w.-]*|postgres(ql)?://([\w-]+(:[\w-]+)?@)?(localhost|127\.0\.0\.1)(:\d+)?(/[\w-]*)?'
  SOCKET: '/[\w./-]+'
  # Not \des, \deu or \dRs, which show other servers' passwords.
  PSQL_COMMAND: |-
    (?x-u) \\ (?: (?:l|list|d[tivsmE]*|d[bfgnpuxDPT]|dRp|drds|z)S?\+? (?:\x20+[\w.*"]+)?
                | (?:x|timing) (?:\x20(?:on|off|auto))? | conninfo ) ;?\x20*
  PSQL_SETTING: 'pager(=(off|0))?|(format|border|expanded|footer|null|tuples_only)=\w+'
  PATRONI_CONFIG: '/etc/patroni(/\w[\w.-]*)?\.ya?ml'
  # Any but `mysql`, whose table `user` holds the password hashes.
  MYSQL_DATABASE: '(?i-u)(?:[a-ln-z0-9_]|m[a-xz0-9_-]|my[a-rt-z0-9_-]|mys[a-pr-z])[\w-]*'
  MYSQL_DEFAULTS: '/etc/mysql/[\w-]+\.cnf|/etc/my\.cnf|(~|/root)/\.my\.cnf'
  MYSQL_SCHEMA_READ: |-
    (?xi-u) select\x20+ (?:
        (?:(?:user|host|plugin|account_locked|password_expired|max_user_connections|count\(\*\))[\x20,]+)+
        from\x20+mysql\.user (?:\x20+where\x20+(?:user|host)\x20*=\x20*'[\w%.-]*')?
      | (?:(?:\*|start_time|query_time|lock_time|rows_examined|rows_sent|db|sql_text)[\x20,]+)+
        from\x20+mysql\.(?:slow_log|innodb_table_stats|innodb_index_stats)
    ) (?:\x20+order\x20by\x20\w+(?:\x20desc)?)? (?:\x20+limit\x20\d+)? (?:;|(?-i:\\G))?
  MYSQL_HASHES: |-
    (?xis) \s*(?: select\s+(?:[\w\s,]*,\s*)?(?:\*|password\b)[\w\s,]*\sfrom\s+`?mysql`?\.`?user\b.*
                | (?:.*;\s*)?show\s+create\s+user\b.* )
  MYSQL_STATUS: 'status|stat|extended-status|extended|ext|processlist|proc|ping|version|ver|variables|var'
  MYSQL_CLIENT_STATUS: '(?i:status);?|\\s'
  REDIS_URL: 'rediss?://([\w-]*(:[\w-]+)?@)?(localhost|127\.0\.0\.1)(:\d+)?(/\d+)?'
  # Names and wildcards that cannot match requirepass, masterauth, primaryauth or tls-*-pass.
  REDIS_SETTING: |-
    (?xi-u) (?:[a-lnoqsu-z]|max|min|mem|rep|rdb|pro|port|pid|tcp|time|track) [a-z0-9*-]*
    | \*(?:max|memory|timeout|append|aof|save|repl|slowlog|buffer|policy|evict|lazy|defrag)[a-z*-]*
  REDIS_PASSWORD: '(?i)\*+|\*?(require|master|primary)\*|.*pass\*?|\*?(master|primary|\*)auth\*?'
  MONGO_DATABASE: |-
    (?x-u) [\w-]+ | (?:mongodb://(?:[\w-]+:[\w-]+@)?)? (?:localhost|127\.0\.0\.1) (?::\d+)?
    (?:/[\w-]* (?:\?(?:(?:authSource|directConnection)=\w+&?)+)? )?
  # One call that reads, with only literals for arguments, and then perhaps a choice of its fields.
  MONGO_READ: |-
    (?x-u) \s* (?:(?:printjson|print|E?JSON\.stringify)\()*
    (?: (?: rs\.(?:status|conf|config|isMaster|hello|print(?:Secondary|Slave)?ReplicationInfo)\(
          | sh\.(?:status|getBalancerState|isBalancerRunning)\(
          | db (?:\.getSiblingDB\(["'][\w-]+["']\))? \.
            (?: (?: serverStatus|currentOp|stats|hello|isMaster|version|hostInfo|serverBuildInfo|getCollectionNames
                  | getReplicationInfo|print(?:Secondary|Slave)?ReplicationInfo|getProfilingStatus|getProfilingLevel
                  | getMongo\(\)\.getDBNames )\(
              | (?:\w+|system\.profile|oplog\.rs|getCollection\(["'][\w-]+["']\)) \.
                (?:stats|count|countDocuments|estimatedDocumentCount|getIndexes|totalSize|totalIndexSize|find|findOne)\(
              | (?:adminCommand|runCommand)\( \s*\{?\s*["']?
                (?: ping|hello|isMaster|ismaster|serverStatus|replSetGetStatus|replSetGetConfig|listDatabases|currentOp
                  | dbStats|collStats|connPoolStats|buildInfo|hostInfo|getLog|top ) (?:["']|["']?\s*:) ) )
        (?: [\s{}\[\],:] | [\w$]+\s*: | "[\w.$\x20-]*" | '[\w.$\x20-]*' | -?\d+\b | \b(?:true|false|null)\b )* \) )
    (?: \.\w+ | \[\d+\] | \.(?:pretty|toArray)\(\) | \.(?:limit|slice)\(-?\d+\)
      | \.sort\(\{\s*["']?[\w$]+["']?\s*:\s*-?1\s*\}\)
      | \.(?:map|forEach|filter)\( [a-z]\s*=>\s* (?:print\(|printjson\(|\()?
        (?: [\s{},+>] | \w+: | [=!]==? | \b[a-z](?:\.\w+)+ | \d | "[\w:\x20-]*" | '[\w:\x20-]*' )+ \)?\) )*
    (?:,\s*null,\s*\d)? \)* ;?\s*
    | show\x20(?:dbs|databases|collections)
  MONGO_HASHES: '(?s).*(system\.(users|keys)["'')]*\.(find|aggregate)|showCredentials["'']?\s*:\s*(true|1)).*'
  CQL_READ: |-
    (?xi-u) (?: desc(?:ribe)?\x20(?:cluster|keyspaces|tables|(?:keyspace|table)\x20[\w.]+) | show\x20(?:version|host)
              | select\x20[\w\x20,*]+\x20from\x20system(?:_schema)?\.\w+ (?:\x20limit\x20\d+)? ) ;?

programs:
  - name: psql
    options: >-
      -h|--host=SOCKET|HOST -p|--port=NUMBER -U|--username=TEXT -d|--dbname=PG_DATABASE -w|--no-password -X|--no-psqlrc
      -A|--no-align -t|--tuples-only -x|--expanded -q|--quiet -H|--html -a|--echo-all -e|--echo-queries -E|--echo-hidden
      -z -0 -1|--single-transaction --csv -F|--field-separator=TEXT -R|--record-separator=TEXT -P|--pset=PSQL_SETTING
      -v|--set=ON_ERROR_STOP=1|ON_ERROR_STOP=on
    reads:
      - -c|--command=PSQL_COMMAND|SQL PG_DATABASE? DATABASE?
      - -l|--list PG_DATABASE?
      - -V|--version
    allow:
      - psql -U postgres -Atc 'select state, count(*) from pg_stat_activity group by 1'
      - psql -h /run/postgresql shop -c '\x' -c '\dt+ public.*'
      - psql -l
    ask:
      - psql shop
      - psql -c 'select pg_terminate_backend(4121)'
      - psql -c 'select 1' -c 'vacuum full'
      - psql -c 'with gone as (delete from carts returning id) select * from gone'
      - psql -c 'select * from carts for update'
      - psql -c '\! reindex'
      - psql -d 'host=far' -c 'select 1'
      - psql postgres://far/shop -c 'select 1'
      - psql -h /tmp,far -c 'select 1'
      - psql -c "alter role shop valid until 'infinity'"
    deny: [psql -c 'select * from pg_shadow']

  - name: pg_isready
    options: >-
      -h|--host=SOCKET|HOST -p|--port=NUMBER -U|--username=TEXT -d|--dbname=PG_DATABASE -t|--timeout=NUMBER -q|--quiet
    reads: [""]
    allow: [pg_isready -h localhost -p 5432]
    ask: [pg_isready -h far]

  - name: pg_lsclusters
    options: -h|--no-header -j|--json -s|--start-conf
    reads: [TEXT? TEXT?]
    allow: [pg_lsclusters]

  - name: >-
      pg_controldata /usr/lib/postgresql/14/bin/pg_controldata /usr/lib/postgresql/15/bin/pg_controldata
      /usr/lib/postgresql/16/bin/pg_controldata /usr/lib/postgresql/17/bin/pg_controldata
    options: -D|--pgdata=PATH
    reads: [PATH?]
    allow: [pg_controldata /var/lib/postgresql/data]

  - name: >-
      pg_ctl /usr/lib/postgresql/14/bin/pg_ctl /usr/lib/postgresql/15/bin/pg_ctl /usr/lib/postgresql/16/bin/pg_ctl
      /usr/lib/postgresql/17/bin/pg_ctl
    options: -D|--pgdata=PATH
    reads: [status]
    allow: [pg_ctl status -D /var/lib/postgresql/data]
    ask: [pg_ctl promote]

  - name: pg_ctlcluster
    reads: [NUMBER DATABASE status]
    allow: [pg_ctlcluster 16 main status]
    ask: [pg_ctlcluster 16 main restart]

  - name: pg_dumpall
    style: words
    forbids:
      - {usage: -r|--roles-only|-g|--globals-only, because: it prints every role's password hash}
    ask: [pg_dumpall -f /var/backups/all.sql]
    deny: [pg_dumpall --roles-only]

  - name: patronictl
    options: -c|--config-file=PATRONI_CONFIG
    reads:
      - {usage: list|topology|history|version TEXT?, options: -e|--extended -t|--timestamp -f|--format=TEXT}
    allow: [patronictl -c /etc/patroni/patroni.yml list]
    ask: [patronictl failover, patronictl list -W]

  - name: pgbackrest
    reads:
      - {usage: info|version, options: --stanza=TEXT --output=text|json --set=TEXT --repo=NUMBER}
    allow: [pgbackrest --stanza=shop info]
    ask: [pgbackrest --stanza=shop expire]

  - name: mysql mariadb
    options: &mysql >-
      -h|--host=HOST -P|--port=NUMBER -S|--socket=SOCKET -u|--user=TEXT -p|--password[=TEXT] --protocol=TEXT
      --defaults-file|--defaults-extra-file=MYSQL_DEFAULTS --no-defaults --connect-timeout|--connect_timeout=NUMBER
      --ssl --skip-ssl --ssl-mode=TEXT -s|--silent -v|--verbose -E|--vertical
    reads:
      - usage: -e|--execute=MYSQL_CLIENT_STATUS|MYSQL_SCHEMA_READ|SQL MYSQL_DATABASE?
        input: NOTHING
        options: >-
          -D|--database=MYSQL_DATABASE -B|--batch -N|--skip-column-names -t|--table -r|--raw -A|--no-auto-rehash
          -H|--html -X|--xml --default-character-set=TEXT
      - -V|--version
    allow:
      - mysql -uroot -e 'SHOW REPLICA STATUS\G'
      - mysql -NBe 'select user, host from mysql.user'
    ask:
      - mysql shop
      - mysql -e 'kill 4121'
      - mysql -e "select 1 into outfile '/tmp/a'"
      - mysql -e 'select sleep(100)'
      - mysql mysql -e 'select * from user'
      - mysql -h far -e 'select 1'
    deny: [mysql -e 'select authentication_string from mysql.user']

  - name: mysql mariadb
    forbids:
      - {usage: -e|--execute=MYSQL_HASHES, because: it prints password hashes}
    ask: [mysql -e 'alter user shop account lock']
    deny: [mysql -e 'select * from mysql.user', mysql --execute='show create user shop']

  - name: mysqldumpslow mariadb-dumpslow
    style: posix
    options: -s=TEXT -t=NUMBER -n=NUMBER -a -r -l
    reads: [SLOW_LOG SLOW_LOG...]
    allow: [mysqldumpslow -s t -t 10 /var/log/mysql/slow.log]
    ask: ["mysqldumpslow 'reboot |'"]

  - name: mysqladmin mariadb-admin
    options: *mysql
    reads:
      - MYSQL_STATUS MYSQL_STATUS...
      - {usage: -c|--count=1|2|3|4|5|6|10 -i|--sleep=NUMBER MYSQL_STATUS MYSQL_STATUS..., options: -r|--relative}
    allow: [mysqladmin -u root processlist status, mysqladmin -i 1 -c 3 -r extended-status]
    ask: [mysqladmin status shutdown, mysqladmin flush-hosts, mysqladmin -i 1 status]

  - name: redis-cli valkey-cli keydb-cli
    style: posix
    ignore_case: true
    options: >-
      -h=HOST -p=NUMBER -s=SOCKET -u=REDIS_URL -n=NUMBER -a|--pass=TEXT --user=TEXT --no-auth-warning --tls --insecure
      --cacert=PATH --cert=PATH --key=PATH --raw --no-raw --csv --json -2 -3 -e -r=NUMBER -i=TEXT
    reads:
      # -c follows redirects to other nodes, which only a command with a key gets.
      - {usage: ping|info|dbsize|role|time|lastsave TEXT..., options: -c}
      - {usage: cluster info|nodes|slots|shards|myid|links|keyslot|countkeysinslot|replicas TEXT?, options: -c}
      - client list|info|id|getname TEXT...
      - slowlog get|len TEXT?
      - latency latest|history|doctor|graph|histogram TEXT...
      - memory stats|doctor|usage|malloc-stats TEXT...
      - config get REDIS_SETTING REDIS_SETTING...
      - sentinel masters|master|replicas|slaves|sentinels|get-master-addr-by-name|ckquorum TEXT?
      - pubsub channels|numsub|numpat TEXT...
      - acl whoami|users|cat
      - acl log NUMBER?
      - module list
      - command count
      - object encoding|freq|idletime|refcount TEXT
      - xinfo stream|groups|consumers TEXT...
      - type|ttl|pttl|expiretime|exists|scan|keys|randomkey|strlen|get|mget|getrange|llen|lrange|lindex TEXT...
      - hlen|hget|hmget|hgetall|hkeys|hvals|hexists|hscan|scard|smembers|sismember|srandmember|sscan TEXT...
      - zcard|zcount|zscore|zrank|zrange|zrevrange|zrangebyscore|zrevrangebyscore|zscan TEXT...
      - xlen|xrange|xrevrange|xpending TEXT...
      - {usage: --scan|--bigkeys|--memkeys|--hotkeys|--keystats, options: --pattern=TEXT --count=NUMBER}
      # With either format it samples for a second and ends.
      - --latency --raw|--csv
      - -v|--version
    forbids:
      - {usage: config get REDIS_PASSWORD, because: it prints the server's password}
      - {usage: acl list|getuser, because: it prints password hashes}
    allow:
      - redis-cli -p 6380 INFO memory
      - redis-cli config get 'maxmemory*'
      - redis-cli lrange jobs 0 -1
      - redis-cli --scan --pattern 'cart:*'
    ask:
      - redis-cli
      - redis-cli flushall
      - redis-cli monitor
      - redis-cli -r -1 ping
      - redis-cli config get 'r*'
      - redis-cli config set requirepass new-word
      - redis-cli acl log reset
    deny: [redis-cli CONFIG GET requirepass, redis-cli config get '*', redis-cli ACL LIST]

  - name: mongosh mongo
    options: >-
      --quiet --norc --host=HOST --port=NUMBER -u|--username=TEXT -p|--password=TEXT --authenticationDatabase=TEXT
      --tls --ssl --tlsCAFile=PATH --json[=relaxed|canonical]
    reads: [{usage: "--eval=MONGO_READ MONGO_DATABASE?", input: NOTHING}, --version]
    allow:
      - mongosh --quiet --eval 'db.serverStatus().connections'
      - "mongosh admin --eval 'db.currentOp({active: true, secs_running: {$gt: 5}})'"
      - "mongosh --eval 'db.adminCommand({ping: 1})'"
      - "mongosh --eval 'rs.status().members.map(m => ({name: m.name, state: m.stateStr}))'"
    ask:
      - mongosh --eval 'rs.stepDown()'
      - mongosh --eval 'db.stats(); db.dropDatabase()'
      - mongosh --eval 'db.stats(db.dropDatabase())'
      - "mongosh --eval 'db.adminCommand({shutdown: 1})'"
      - mongosh --eval 'db.stats()' fix.js

  - name: mongosh mongo
    forbids:
      - {usage: MONGO_HASHES, because: it prints password hashes}
    ask: [mongosh --eval 'db.dropUser("shop")']
    deny: [mongosh admin --eval 'db.system.users.find()']

  - name: clickhouse-client
    options: &clickhouse >-
      -h|--host=HOST --port=NUMBER -u|--user=TEXT --password=TEXT -d|--database=TEXT -f|--format=TEXT -s|--secure
      -t|--time -E|--vertical -m|--multiline -n|--multiquery
    reads: [{usage: -q|--query=SQL, input: NOTHING}, -V|--version]
    allow: [clickhouse-client -q 'select formatReadableSize(sum(bytes)) from system.parts']
    ask: [clickhouse-client -q 'system stop merges', clickhouse-client -q "select * from file('a.csv')"]

  - name: clickhouse
    options: *clickhouse
    reads: [{usage: client -q|--query=SQL, input: NOTHING}]
    allow: [clickhouse client --query 'show processlist']
    ask: [clickhouse local -q 'select 1']

  # gcstats is left out: it resets its counters.
  - name: nodetool
    style: words
    options: -h|--host=HOST -p|--port=NUMBER -u|--username=TEXT -pw|--password=TEXT
    reads:
      - usage: status|info|ring|tpstats|netstats|compactionstats|compactionhistory|tablestats|cfstats TEXT...
        options: -H|--human-readable -r|--resolve-ip -T|--tokens -F|--format=json|yaml
      - describecluster|describering|gossipinfo|proxyhistograms|tablehistograms|cfhistograms|getendpoints TEXT...
      - version|listsnapshots|statusbinary|statusgossip|statushandoff|statusbackup|failuredetector|clientstats
      - getcompactionthroughput|getstreamthroughput|getconcurrentcompactors|getlogginglevels
    allow: [nodetool status, nodetool tablestats -H shop]
    ask: [nodetool repair, nodetool -h far status]

  - name: cqlsh
    options: -u|--username=TEXT -p|--password=TEXT --ssl --no-color --request-timeout=NUMBER
    reads: [-e|--execute=CQL_READ HOST? NUMBER?]
    allow: [cqlsh -e 'describe keyspaces', cqlsh localhost 9042 -e 'select * from system.peers']
    ask: [cqlsh, cqlsh -e 'truncate shop.carts', cqlsh -e 'select * from system_auth.roles']

  - name: memcached-tool /usr/share/memcached/scripts/memcached-tool
    reads: [HOST display|stats|settings?]
    allow: ["memcached-tool 127.0.0.1:11211 stats"]
    ask: ["memcached-tool 127.0.0.1:11211 dump"]
