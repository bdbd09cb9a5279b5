# Web servers, proxies and caches, the Prometheus tools, and Consul, Nomad and Vault.
patterns:
  # Checking a config loads its modules and quotes its faulty lines, so only a server's own config may be named.
  NGINX_CONFIG: '(/etc|/usr/local(/etc)?)/(nginx|openresty)(/\w[\w.-]*)+\.conf'
  APACHE_CONFIG: '(/etc|/usr/local(/etc)?)/(httpd|apache2)(/\w[\w.-]*)+\.conf'
  HAPROXY_CONFIG: '(/usr/local)?/etc/haproxy((/\w[\w.-]*)+\.cfg|/conf\.d/?|/)?'
  CADDY_CONFIG: '(/usr/local)?/etc/caddy/(Caddyfile|[\w-]+\.json)'
  FPM_CONFIG: '(/usr/local)?/etc(/php\d*(/\w[\w.-]*)*)?/php-fpm\.conf'
  APACHE_DUMP: 'DUMP_(VHOSTS|MODULES|RUN_CFG|INCLUDES)'
  # varnishadm joins its arguments into lines of commands.
  VARNISH_WORD: '-[jpvl]|[\w.*-]+'
  # promtool and amtool replace `@name` with the words in that file.
  QUERY: '[^@-].*'
  VAULT_SECRET: '(secrets?|kv|cubbyhole)/.*|.*/(static-)?creds/.*'

programs:
  - name: nginx openresty
    options: -q -c=NGINX_CONFIG
    reads: [-t|-T|-v|-V]
    allow: [nginx -t, nginx -T -c /etc/nginx/nginx.conf, nginx -V]
    ask: [nginx, nginx -s reload, nginx -t -c /tmp/a.conf, nginx -t -g 'load_module /tmp/a.so;']

  - name: apachectl apache2ctl httpd apache2
    options: -f=APACHE_CONFIG -D=APACHE_DUMP
    reads: [-t|-S|-M|-v|-V|-l|-L]
    allow: [apachectl -S, httpd -t -D DUMP_VHOSTS]
    ask: [httpd, httpd -k restart]

  - name: apachectl apache2ctl
    reads: [configtest|status|fullstatus]
    allow: [apache2ctl configtest]
    ask: [apachectl graceful]

  - name: haproxy
    style: words
    reads:
      - {usage: -c, options: -f=HAPROXY_CONFIG -V -q -W}
      - -v|-vv|-vvv
    allow: [haproxy -c -f /etc/haproxy/haproxy.cfg, haproxy -vv]
    ask: [haproxy -f /etc/haproxy/haproxy.cfg, haproxy -c -f /tmp/a.cfg]

  - name: caddy
    reads:
      - {usage: validate, options: -c|--config=CADDY_CONFIG -a|--adapter=caddyfile}
      - version|list-modules|build-info
    allow: [caddy validate --config /etc/caddy/Caddyfile]
    ask: [caddy reload, caddy environ]

  # -i prints the environment.
  - name: >-
      php-fpm php-fpm7 php-fpm7.0 php-fpm7.1 php-fpm7.2 php-fpm7.3 php-fpm7.4 php-fpm8 php-fpm8.0 php-fpm8.1 php-fpm8.2
      php-fpm8.3 php-fpm8.4 php-fpm8.5 php-fpm74 php-fpm80 php-fpm81 php-fpm82 php-fpm83 php-fpm84 php-fpm85
    options: -y|--fpm-config=FPM_CONFIG
    reads: [-t|--test|-v|--version|-m|--modules]
    allow: [php-fpm -t, php-fpm8.2 -tt]
    ask: [php-fpm, php-fpm -i]

  - name: php php7.4 php8.0 php8.1 php8.2 php8.3 php8.4 php8.5
    reads: [-v|--version|-m|--modules|--ini]
    allow: [php -v, php -m]
    ask: [php artisan migrate, php -i, php -m -d extension=/tmp/a.so]

  - name: varnishstat
    options: -f=TEXT -I=TEXT -X=TEXT -n=PATH
    reads: [-1|-j|-x|-l|-V]
    allow: [varnishstat -1 -f MAIN.cache_hit]
    ask: [varnishstat]

  - name: varnishadm
    style: posix
    options: -n=PATH -t=NUMBER -T=HOST -S=/etc/varnish/secret -j
    reads:
      - status|ping|banner|backend.list|vcl.list|vcl.show|ban.list|param.show|panic.show|storage.list VARNISH_WORD...
    allow: [varnishadm backend.list -p]
    ask: [varnishadm, varnishadm stop, varnishadm panic.clear]

  - name: promtool
    reads:
      - {usage: check config|rules FILE..., options: --syntax-only --lint-fatal --lint=all|none|duplicate-rules}
      - {usage: check metrics, options: --extended}
      - {usage: check healthy|ready, options: --url=URL}
      - usage: query instant|range|labels URL QUERY
        options: --time=QUERY --start=QUERY --end=QUERY --step=QUERY -o|--format=promql|json
      - --version
    allow: [promtool check config /etc/prometheus/prometheus.yml, "promtool query instant http://localhost:9090 up"]
    ask: ["promtool query instant http://far:9090 up", promtool tsdb create-blocks-from openmetrics a.txt]

  - name: amtool
    options: --alertmanager.url=URL -o|--output=simple|extended|json --timeout=QUERY
    reads:
      - usage: alert|silence
        options: &filters >-
          -a|--active -i|--inhibited -s|--silenced -u|--unprocessed -r|--receiver=QUERY -q|--quiet --expired
          --within=QUERY --created-by=QUERY
      - {usage: alert|silence query QUERY..., options: *filters}
      - cluster|config show
      - config routes show?
      - check-config FILE...
      - --version
    allow: ["amtool --alertmanager.url=http://localhost:9093 alert query severity=page", amtool silence]
    ask: [amtool silence add alertname=DiskFull, amtool silence expire 4f2a, amtool alert query @/tmp/words]

  - name: consul
    style: words
    options: -http-addr|--http-addr=URL
    reads:
      - {usage: members, options: -detailed|--detailed -wan -status=TEXT}
      - {usage: catalog datacenters|nodes|services, options: -detailed -tags -service=TEXT -node=TEXT -filter=TEXT}
      - {usage: operator raft list-peers, options: -stale -detailed}
      - operator autopilot get-config|state
      - info|version
    forbids:
      - {usage: acl token list|read, because: it prints tokens}
      - {usage: keyring -list, because: it prints the gossip keys}
    allow: [consul members -detailed, consul operator raft list-peers]
    ask: [consul leave, consul kv get shop/db, consul acl token delete -id 4f2a]
    deny: [consul acl token list]

  # As JSON, a job or an allocation includes its environment.
  - name: nomad
    style: words
    options: -address=URL -namespace=TEXT -no-color
    reads:
      - usage: job|node|alloc|deployment|eval|volume? status TEXT?
        options: -verbose -short -stats -self -allocs -all-allocs -evals
      - {usage: alloc logs TEXT TEXT?, options: -stderr -stdout -job -task=TEXT -tail -n=NUMBER -c=NUMBER}
      - {usage: server members, options: -verbose -detailed}
      - job history|deployments|allocs TEXT
      - deployment|eval|namespace|service list
      - operator raft list-peers
      - agent-info|version
    forbids:
      - {usage: var get, because: it prints a secret}
    allow: [nomad job status shop, nomad alloc logs -stderr 4f2a]
    ask: [nomad job stop shop, nomad alloc logs -f 4f2a, nomad var purge shop]
    deny: [nomad var get shop/db]

  - name: vault bao
    style: words
    options: -address=URL -format|--format=table|json|yaml -tls-skip-verify
    reads:
      - status|version
      - operator raft list-peers
      - operator raft autopilot state
      - operator members|key-status
      - {usage: secrets|auth|audit|policy list, options: -detailed}
      - read sys/health|sys/leader|sys/seal-status
    forbids:
      - {usage: kv get, because: it prints a secret}
      - {usage: read VAULT_SECRET, because: it prints a secret}
      - {usage: print token, because: it prints a token}
      - {usage: token create, because: it prints a token}
    allow: [vault status -format=json]
    ask: [vault operator step-down, vault kv delete secret/shop, vault token revoke -self]
    deny: [vault kv get secret/shop, vault read database/creds/shop]
