# Interfaces, sockets, firewalls, name lookups, requests and certificates.
patterns:
  COUNT: '[1-9][0-9]{0,2}'
  SECONDS: '[0-9]*\.?[0-9]+s?'
  INTERVAL: '[1-9][0-9]?(\.[0-9]+)?|0?\.[2-9][0-9]*'
  IP_OBJECT: 'a|ad|add|addr|address|r|ro|rou|route|n|ne|nei|neigh|neighbou?r|ru|rule|m|maddr|maddress'
  IP_OTHER: 'l|li|lin|link|mroute|tunnel|tuntap|netconf|nexthop|ntable|tcp_?metrics|addrlabel|vrf|stats'
  # nft joins its arguments, and reads `;` or a newline as the start of another command.
  NFT_WORDS: '\w[\w. -]*'
  NFT_LIST: 'list [\w. -]+'
  DNS_NAME: '[\w.][\w.:-]*'
  DIG_FLAG: '\+[a-z]+(=[0-9]+)?'
  LOCAL_RESOLVER: '@(localhost|::1|127(\.[0-9]{1,3}){3})'
  PORTS: '[0-9]+(-[0-9]+)?'
  NOTHING: ''
  HANG_UP: '|Q|q|QUIT|quit'
  STATUS_WORD: 'stats( (slabs|items|settings|conns))?|version|ruok|mntr|srvr|stat|cons|isro|wchs|(?i:ping|info( \w+)?)'
  HAPROXY_SHOW: 'show (stat|info|pools|backend|sess|resolvers|peers|servers (state|conn)|table)( [\w.-]+)*'
  # Given a bare path that is no socket, socat writes to the file, so only the usual names are listed.
  HAPROXY_SOCKET: >-
    (?x) (?i:unix(-connect|-client)?):/[\w./-]+
    | /(run|var/run|var/lib)/(haproxy/((admin|stats|haproxy)\.sock|stats) | haproxy\.(sock|stat))
  STANDARD_IO: '-|stdio|STDIO'
  READING_METHOD: 'GET|HEAD'
  # Other headers can override the method or the path.
  HEADER: >-
    (?ix) (accept[a-z-]* | host | content-type | user-agent | authorization | cache-control | pragma | connection
    | origin | referer | range | if-[a-z-]+ | x-(forwarded-(for|proto|host) | real-ip | request-id | scope-orgid
    | api-key)) : \x20* [!-~] [\x20-~]*
  PLAIN_TEXT: '\w[ -~]*'
  SIGN_IN: '[\w.@-]+:[ -~]*'
  # No `@FILE`, and no `%output{FILE}`.
  WRITE_OUT: '([^@%]|%\{[\w.]+\}|%header\{[\w-]+\}|%%)*'
  QUERY_FIELD: '(query|time|start|end|step|timeout|limit|direction|since|filter|match\[\])=.*'
  # On one line, since Redis would take a later line for a command.
  JSON_BODY: ' *\{[ -~]*'
  CLOUD_CREDENTIALS: >-
    (?x) .* (/meta-data/.*security-credentials | /service-accounts/.*/(token|identity) | /identity/oauth2/token
    | 169\.254\.170\.23?/v[12]/credentials) .*

programs:
  - name: ip
    style: words
    options: >-
      -4 -6 -0 -s|-st|-stats|-statistics|--stats -d|-details|--details -br|-brief|--brief -o|-oneline|--oneline
      -j|-json|--json -p|-pretty|--pretty -h|-human|-human-readable -r|-resolve -N|-Numeric -c|-color|--color[=TEXT]
      -f|-family=TEXT -n|-netns=TEXT -V
    reads:
      - IP_OBJECT|IP_OTHER|netns?
      - IP_OBJECT|IP_OTHER|netns show|sho|sh|list|lst|ls|l TEXT...
      # For a link, `s` means `set`.
      - IP_OBJECT s TEXT...
      - r|ro|rou|route|n|neigh|neighbor|neighbour get|g TEXT...
      - netns identify|pids|list-id TEXT?
      - xfrm policy list|show|count?
    allow: [ip a, ip -br -4 addr show dev eth0, ip -s -s link, ip r get 10.0.0.1, ip a s eth0]
    ask: [ip l s eth0 down, ip route flush cache, ip -b cmds, ip monitor, ip xfrm state]

  - name: ip
    reads: [netns exec|e TEXT COMMAND]
    allow: [ip netns exec blue ss -tln]
    ask: [ip netns exec blue ip link set lo down]

  - name: ss
    options: >-
      -n|--numeric -r|--resolve -a|--all -l|--listening -o|--options -e|--extended -m|--memory -p|--processes
      -T|--threads -i|--info -s|--summary -4|--ipv4 -6|--ipv6 -0|--packet -t|--tcp -u|--udp -w|--raw -x|--unix -S|--sctp
      -H|--no-header -O|--oneline -Z -z --tos --cgroup -f|--family=TEXT -A|--query|--socket=TEXT -N|--net=TEXT
    reads: [TEXT...]
    allow: [ss -tulpn, ss -s, "ss -Htan state established '( dport = :5432 )'"]
    ask: [ss -K dst 10.0.0.1, ss -D /etc/hosts, ss -E]

  - name: netstat
    options: >-
      -a|--all -l|--listening -n|--numeric -p|--program|--programs -t|--tcp -u|--udp -w|--raw -x|--unix -e|--extend
      -o|--timers -r|--route -i|--interfaces -g|--groups -s|--statistics -v|--verbose -W|--wide -4 -6 --inet --inet6
    reads: [""]
    allow: [netstat -tulpn, netstat -s]
    ask: [netstat -c, netstat -i 1]

  - name: nstat
    options: -a|--ignore -z|--zeros -s|--noupdate -j|--json -p|--pretty
    reads: [TEXT...]
    allow: [nstat -az TcpExtListenDrops]
    ask: [nstat -r, nstat -d 1]

  - name: ifconfig
    options: -a -s -v
    reads: [TEXT?]
    allow: [ifconfig -a, ifconfig eth0]
    ask: [ifconfig eth0 down, ifconfig eth0 -arp]

  - name: route
    options: -n|--numeric -e|--extend -v -4 -6 -A=inet|inet6
    reads: [""]
    allow: [route -n]
    ask: [route del default]

  - name: arp
    options: -a -e -n|--numeric -v -i|--device=TEXT
    reads: [TEXT?]
    allow: [arp -an]
    ask: [arp -d 10.0.0.1]

  - name: bridge tc
    style: words
    options: -s|-stats|-statistics -d|-details -j|-json -p|-pretty -g|-graph -c -n|-netns=TEXT
    reads:
      - link|fdb|mdb|vlan|qdisc|q|class|filter
      - link|fdb|mdb|vlan|qdisc|q|class|filter show|sh|list|ls TEXT...
    allow: [bridge fdb show, tc -s qdisc show dev eth0]
    ask: [tc qdisc del dev eth0 root, bridge monitor]

  - name: brctl
    reads: [show|showmacs|showstp TEXT?]
    allow: [brctl show]

  - name: ethtool
    style: words
    options: >-
      -S|--statistics -i|--driver -k|--show-features|--show-offload -g|--show-ring -c|--show-coalesce -a|--show-pause
      -l|--show-channels -m|--module-info -T|--show-time-stamping -P|--show-permaddr -x|--show-rxfh -n|-u --show-eee
      --show-fec --show-priv-flags --phy-statistics --json
    reads: [TEXT]
    allow: [ethtool eth0, ethtool -S eth0]
    ask: [ethtool -K eth0 tso off, ethtool -r eth0]

  - name: conntrack
    options: >-
      -p|--proto=TEXT -s|--src|--orig-src=TEXT -d|--dst|--orig-dst=TEXT --sport=NUMBER --dport=NUMBER --state=TEXT
      -f|--family=TEXT -o|--output=TEXT -n|--src-nat -g|--dst-nat
    reads: [-L|--dump|-C|--count|-S|--stats conntrack|expect|dying|unconfirmed?]
    allow: [conntrack -S, conntrack -L -p tcp --dport 443]
    ask: [conntrack -F, conntrack -L -z, conntrack -E]

  - name: iptables ip6tables iptables-legacy ip6tables-legacy iptables-nft ip6tables-nft
    options: -t|--table=TEXT -n|--numeric -v|--verbose -x|--exact --line-numbers|--line-number|--line -w|--wait
    reads: ["-L|--list|-S|--list-rules[=TEXT] NUMBER? TEXT? NUMBER?", -V|--version]
    allow: [iptables -nvL, iptables -t nat -L PREROUTING -n --line-numbers, ip6tables -S]
    ask: [iptables -F, iptables -L -Z, iptables -L --modprobe=/tmp/x]

  - name: iptables-save ip6tables-save iptables-legacy-save iptables-nft-save
    options: -c|--counters -t|--table=TEXT
    reads: [""]
    allow: [iptables-save -t nat]
    ask: [iptables-save -f /etc/hosts]

  - name: nft
    options: -a|--handle -n|--numeric -j|--json -s|--stateless -t|--terse -y -p -S
    reads: [list NFT_WORDS..., NFT_LIST]
    allow: [nft -a list ruleset, nft list chain inet filter input]
    ask: [nft flush ruleset, "nft list tables ';' flush ruleset"]

  - name: ipset
    style: words
    options: -n|-name -t|-terse -s|-sorted -q|-quiet -o|-output=TEXT
    reads: [list|save TEXT?, -L|--list TEXT?, test TEXT TEXT]
    allow: [ipset list -t, ipset test blocked 10.0.0.1]
    ask: [ipset flush, ipset save -file /etc/hosts]

  - name: ipvsadm
    options: -n|--numeric -c|--connection --stats --rate --timeout --exact --thresholds -t=TEXT -u=TEXT
    reads: [-L|-l|--list|-S|--save, ""]
    allow: [ipvsadm -Ln --stats]
    ask: [ipvsadm -C]

  - name: ufw
    reads: [status verbose|numbered?, show|app raw|added|listening|user-rules|list, version]
    allow: [ufw status verbose]
    ask: [ufw disable]

  - name: firewall-cmd
    options: >-
      --state --list-all --list-all-zones --list-ports --list-services --list-rich-rules --list-interfaces
      --list-sources --list-forward-ports --get-zones --get-active-zones --get-default-zone --get-services --get-ipsets
      --get-log-denied --get-zone-of-interface=TEXT --info-zone=TEXT --info-service=TEXT --query-port=TEXT
      --query-service=TEXT --query-masquerade --query-panic --zone=TEXT --permanent --direct --get-all-rules
      --check-config
    reads: [""]
    allow: [firewall-cmd --zone=public --list-all]
    ask: [firewall-cmd --reload, firewall-cmd --add-port=80/tcp]

  - name: nmcli
    style: words
    options: -t|--terse -p|--pretty -f|--fields=TEXT -g|--get-values=TEXT -m|--mode=TEXT --active
    reads:
      - g|general|d|dev|device|c|con|conn|connection|n|networking|r|radio?
      - g|general status|permissions
      - d|dev|device|c|con|conn|connection show|sh|status TEXT...
      - d|dev|device|c|con|conn|connection s TEXT?
      - n|networking connectivity
    forbids: [{usage: -s|--show-secrets, because: it prints passwords}, {usage: show-password, because: it prints one}]
    allow: [nmcli device status, nmcli -t con show --active]
    ask: [nmcli con down eth0, nmcli general hostname web]
    deny: [nmcli -s con show office]

  - name: networkctl
    options: -a|--all -s|--stats -l|--full -n|--lines=NUMBER --no-pager --no-legend --json=TEXT
    reads: ["", list|status|lldp TEXT...]
    allow: [networkctl status eth0]
    ask: [networkctl down eth0]

  - name: resolvectl
    options: -4 -6 -t|--type=TEXT -i|--interface=TEXT --no-pager --legend=TEXT --cache=TEXT --json=TEXT
    reads: [statistics|show-cache?, status|query TEXT..., dns|domain TEXT?]
    allow: [resolvectl status, resolvectl query example.com]
    ask: [resolvectl flush-caches, resolvectl dns eth0 10.0.0.2]

  - name: systemd-resolve
    options: --status --statistics --no-pager
    reads: [TEXT...]
    allow: [systemd-resolve --status]
    ask: [systemd-resolve --flush-caches]

  - name: wg
    reads:
      - ""
      - show TEXT?
      - show TEXT public-key|listen-port|peers|endpoints|allowed-ips|latest-handshakes|transfer|persistent-keepalive
    forbids:
      - {usage: showconf, because: it prints WireGuard's keys}
      - {usage: show private-key|preshared-keys|dump, because: it prints WireGuard's keys}
    allow: [wg show, wg show wg0 latest-handshakes]
    ask: [wg set wg0 listen-port 51820]
    deny: [wg showconf wg0, wg show all dump]

  - name: ping ping4 ping6
    options: -4 -6 -n -q -v -D -O -c=COUNT -w=COUNT -W=SECONDS -i=INTERVAL -s=NUMBER -t=NUMBER -M=TEXT -I=TEXT
    reads: [-c|-w=COUNT HOST]
    allow: [ping -c 3 -W 1 127.0.0.1]
    ask: [ping localhost, ping -c 3 example.com, ping -f -c 100 localhost]

  - name: traceroute traceroute6
    options: -4 -6 -n -I -T -U -m=NUMBER -p=NUMBER -q=NUMBER -w=SECONDS -i=TEXT
    reads: [HOST]
    allow: [traceroute -n localhost]
    ask: [traceroute example.com]

  - name: tracepath
    options: -4 -6 -n -b -m=NUMBER -p=NUMBER -l=NUMBER
    reads: [HOST]
    allow: [tracepath -n localhost]

  - name: mtr
    options: -4 -6 -n|--no-dns -b|--show-ips -z -T|--tcp -u|--udp -P|--port=NUMBER -c|--report-cycles=COUNT
    reads: [-r|--report|-w|--report-wide|-j|--json HOST]
    allow: [mtr -rwc 10 localhost]
    ask: [mtr localhost]

  - name: dig
    style: words
    options: -4 -6 -r -x=DNS_NAME -t=DNS_NAME -q=DNS_NAME -c=DNS_NAME -p=53|5353|8600
    reads: [DNS_NAME|DIG_FLAG|LOCAL_RESOLVER...]
    allow: [dig +short example.com A, dig @127.0.0.53 -x 10.0.0.1 +time=2]
    ask: [dig -f /etc/hosts, dig @ns.example.com example.com]

  - name: nslookup
    style: words
    options: -type|-query|-querytype|-q[=TEXT] -timeout|-retry[=NUMBER] -debug
    reads: [DNS_NAME HOST?]
    allow: [nslookup example.com, nslookup -type=mx example.com 127.0.0.1]
    ask: [nslookup]

  - name: host
    options: -4 -6 -a -v -r -T -t=TEXT -W=NUMBER -R=NUMBER
    reads: [DNS_NAME HOST?]
    allow: [host -t srv _ldap._tcp.example.com]

  - name: nc ncat netcat
    options: -4 -6 -n -v|--verbose -N -w|--wait=SECONDS -q=NUMBER
    reads:
      - {usage: -z HOST PORTS..., options: -u, input: NOTHING}
      - {usage: HOST NUMBER, input: STATUS_WORD|HAPROXY_SHOW}
      - {usage: -w|--wait=SECONDS HOST NUMBER, input: NOTHING}
      - {usage: -U|--unixsock PATH, input: STATUS_WORD|HAPROXY_SHOW}
    allow: [nc -zv -w 2 localhost 5432, nc -w 2 127.0.0.1 22]
    ask: [nc -l 4444, nc -z example.com 443, nc -e /bin/sh localhost 4444, df | nc -w 1 localhost 6379]

  - name: socat
    style: words
    options: -t|-T=SECONDS
    reads:
      - {usage: STANDARD_IO HAPROXY_SOCKET, input: HAPROXY_SHOW|NOTHING}
      - {usage: HAPROXY_SOCKET STANDARD_IO, input: HAPROXY_SHOW|NOTHING}
    allow: [socat stdio /run/haproxy/admin.sock]
    ask: [df | socat stdio /run/haproxy/admin.sock, socat stdio /etc/haproxy/haproxy.cfg, socat stdio exec:sh]

  - name: curl
    options: >-
      -s|--silent -S|--show-error -f|--fail --fail-with-body -i|--include -I|--head -v|--verbose -k|--insecure -4|--ipv4
      -6|--ipv6 -g|--globoff -N|--no-buffer -q --no-progress-meter --compressed --no-keepalive -0|--http1.0 --http1.1
      --http2 --http2-prior-knowledge --tlsv1.2 --tlsv1.3 --tls-max=TEXT --cacert=PATH --noproxy=TEXT
      -m|--max-time=SECONDS --connect-timeout=SECONDS --retry=COUNT --retry-delay=COUNT --retry-max-time=COUNT
      --retry-connrefused -r|--range=TEXT -A|--user-agent=PLAIN_TEXT -u|--user=SIGN_IN -H|--header=HEADER
      -X|--request=READING_METHOD -o|--output=/dev/null|- -D|--dump-header=/dev/null|- -w|--write-out=WRITE_OUT
      --url=URL -V|--version
    reads:
      - URL...
      - {usage: -G|--get URL..., options: -d|--data|--data-urlencode=QUERY_FIELD}
      # Elasticsearch takes its queries as the body of a GET.
      - {usage: -X|--request=READING_METHOD URL..., options: -d|--data|--data-raw=JSON_BODY}
    allow:
      - curl -fsS -m 5 http://127.0.0.1:8080/health
      - curl -so /dev/null -w '%{http_code} %{time_total}\n' -H Host:shop.example.com localhost
      - curl -sG localhost:9090/api/v1/query --data-urlencode 'query=up == 0'
    ask:
      - curl http://example.com
      - curl -L localhost
      - curl -X DELETE localhost/a
      - curl -d query=up localhost
      - curl -w '%output{/etc/hosts}' localhost
      - curl -H @/etc/hosts localhost
      - curl -H X-HTTP-Method-Override:DELETE localhost/a

  - name: wget
    options: >-
      -q|--quiet -nv|--no-verbose -v|--verbose -S|--server-response -4 -6 -T|--timeout=SECONDS --connect-timeout=SECONDS
      -t|--tries=COUNT --no-check-certificate --no-proxy --header=HEADER -U|--user-agent=PLAIN_TEXT --max-redirect=0
      --content-on-error --spider -O|--output-document=-|/dev/null
    reads: [-O|--output-document=-|/dev/null URL..., --spider URL...]
    allow: ["wget -qO- http://localhost:8080/health", wget --spider -T 2 localhost]
    ask: [wget localhost/a, wget -O /etc/hosts localhost, wget -qO- example.com]

  - name: curl wget
    forbids: [{usage: CLOUD_CREDENTIALS, because: it fetches the machine's cloud credentials}]
    ask: ["curl http://169.254.169.254/latest/meta-data/instance-id"]
    deny: ["curl -s http://169.254.169.254/latest/meta-data/iam/security-credentials/web"]

  # These show only the public part of a file, so it is a PATH.
  - name: openssl
    style: words
    reads:
      - usage: x509|crl
        options: >-
          -in=PATH -inform=TEXT -noout -text -dates -startdate -enddate -subject -issuer -serial -fingerprint -sha1
          -sha256 -md5 -modulus -pubkey -hash -subject_hash -issuer_hash -purpose -email -ocsp_uri -ext=TEXT
          -checkend=NUMBER -checkhost=TEXT -checkip=TEXT -nameopt=TEXT -certopt=TEXT -dateopt=TEXT -lastupdate
          -nextupdate
      - {usage: req -noout, options: -in=PATH -inform=TEXT -text -subject -verify -modulus -pubkey}
      - {usage: rsa|pkey|ec -noout, options: -in=PATH -check -modulus}
      - {usage: rsa|pkey|ec -pubout, options: -in=PATH}
      - usage: s_client
        options: >-
          -connect=HOST -servername=TEXT -showcerts -brief -status -state -starttls=TEXT -alpn=TEXT -cipher=TEXT -tls1
          -tls1_1 -tls1_2 -tls1_3 -CAfile=PATH -CApath=PATH -verify=NUMBER -verify_return_error -verify_hostname=TEXT
          -4 -6
        input: HANG_UP
      - usage: verify PATH...
        options: -CAfile=PATH -CApath=PATH -untrusted=PATH -purpose=TEXT -verbose -show_chain -partial_chain
      - {usage: crl2pkcs7 -nocrl, options: -certfile=PATH}
      - {usage: pkcs7 -print_certs, options: -in=PATH -noout -text}
      - {usage: version|ciphers TEXT?, options: -a -v -d -s}
      - {usage: md5|sha1|sha256|dgst FILE..., options: -md5 -sha1 -sha256}
    forbids: [{usage: rsa|pkey|ec|dsa -text, unless: -pubin, because: it prints a private key}]
    allow:
      - openssl x509 -in /etc/ssl/shop.pem -noout -enddate
      - openssl s_client -connect localhost:443 -servername shop.example.com </dev/null | openssl x509 -noout -dates
      - openssl rsa -in shop.key -noout -modulus | openssl md5
    ask: [openssl x509 -in a.crt -out b.crt, "openssl s_client -connect example.com:443", openssl req -new -key a.key]
    deny: [openssl rsa -in shop.key, openssl pkey -in shop.pem -noout -text]

  - name: ssh-keygen
    blind: true
    options: -f=PATH -E=TEXT -v
    reads: [-l|-L, -F=TEXT]
    allow: [ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub]
    ask: [ssh-keygen -f /root/.ssh/id_rsa, ssh-keygen -R web-1]

  - name: certbot
    blind: true
    reads: [{usage: certificates, options: --cert-name=TEXT -d|--domain=TEXT}, --version]
    allow: [certbot certificates]
    ask: [certbot renew --dry-run]

  - name: fail2ban-client
    reads: [status|banned TEXT?, ping|version, get TEXT banip|banned|bantime|findtime|maxretry|ignoreip|logpath]
    allow: [fail2ban-client status sshd]
    ask: [fail2ban-client unban --all]

  - name: tcpdump
    options: -n -v -q -e -t -A -x -X -S -l -c=NUMBER
    reads: [-r=FILE TEXT..., -D|--list-interfaces]
    allow: [tcpdump -nn -r /tmp/web.pcap port 443]
    ask: [tcpdump -i eth0 -c 10, tcpdump -r /tmp/web.pcap -w /etc/hosts]
