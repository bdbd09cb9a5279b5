# Container engines and virtual machines: docker, podman, nerdctl, Compose, crictl, ctr, virsh and lxc.
patterns:
  # A template that names only fields without the environment. A bare `.`, `$` or `json` would print everything.
  INSPECT_FORMAT: |-
    (?x-u) (?u:[^{])* (?: \{\{ (?:
        [-\s(),] | := | \d | "(?:(?u:[^"\\])|\\[nt])*" | \|\s*(?:json|len|printf)
      | \b(?:range|end|if|else|with|index|len|join|printf|println|print|eq|ne|not|and|or|slice)\b
      | (?:json\s+)? (?:
          \$\w+
        | \.(?: State|Id|ID|Name|Created|CreatedAt|UpdatedAt|Path|Args|Image|ImageName|RestartCount|Driver|Platform
              | LogPath|HostConfig|Mounts|NetworkSettings|GraphDriver|SizeRw|SizeRootFs|Size|RepoTags|RepoDigests
              | Architecture|Os|AppArmorProfile|ResolvConfPath|UpdateStatus|Endpoint|Status
              | IPAddress|Gateway|MacAddress|NetworkID|Aliases|Source|Destination|Type|Mode|RW|HostPort|HostIp
              | Output|ExitCode|Start|End
              | Config\.(?:Image|Labels|User|Hostname|Cmd|Entrypoint|Healthcheck|WorkingDir|ExposedPorts|Volumes
                          |StopSignal|StopTimeout|Tty)
              | Spec\.(?:Name|Mode|Labels|UpdateConfig|TaskTemplate\.(?:Resources|Placement|ContainerSpec\.Image)) )\b
        ) (?:\.\w+)*
    )+ \}\} (?u:[^{])* )+
  ENV_FORMAT: '(?s).*\{\{.*\bEnv\b.*'
  ID_FORMAT: '\{\{ *\.(State\.Pid|Id|ID|Names) *\}\}'
  # `top` passes its arguments to ps, where `e` and the column `environ` show the environment.
  PS_LETTERS: '-?[auxwf]+|-ef|-eLf'
  PS_COLUMNS: '((p?pid|tid|uid|user|comm|cmd|command|args|rss|vsz|[p%](cpu|mem)|stat|e?times?|lstart|nlwp|wchan),?)+'
  # A local file. Compose also fetches addresses, such as github.com/a/b.yml.
  COMPOSE_FILE: '(([.~]|[\w-]*)/([\w.-]+/)*)?\w[\w.-]*\.ya?ml'
  FILE_OPTION: '-f|--file'
  LOGS_WORD: '-t|--timestamps|--no-color|--no-log-prefix|-n\d*|--(tail|since|until|index)(=.+)?|\w[\w.:+-]*'
  RUNTIME_SOCKET: '(unix://)?(/var)?/run/(k3s/)?(containerd/containerd|crio/crio|cri-dockerd|dockershim)\.sock'
  LOCAL_HYPERVISOR: '(qemu|lxc|xen):///(system|session)?'
  # With a colon it would name a remote.
  INSTANCE: '\w[\w.=/-]*'

programs:
  - name: docker podman nerdctl
    options: -n|--namespace=TEXT
    reads:
      - usage: container? ps|ls|list -q
        options: -a|--all -l|--latest -f|--filter=TEXT --no-trunc
        prints: ids
      - usage: container? ps|ls|list --format=ID_FORMAT
        options: -a|--all -l|--latest -f|--filter=TEXT --no-trunc
        prints: ids
      - {usage: images -q, options: -a|--all -f|--filter=TEXT, prints: ids}
      - {usage: image|volume|network ls -q, options: -f|--filter=TEXT, prints: ids}
      - {usage: container? inspect -f|--format=ID_FORMAT TEXT..., prints: ids}
      - usage: container? ps|ls|list
        options: >-
          -a|--all -l|--latest -q|--quiet -s|--size -f|--filter=TEXT --format=TEXT --last=NUMBER --no-trunc
          -p|--pod --sort=TEXT --noheading --external
      - usage: container|service? logs TEXT...
        options: -t|--timestamps --tail=TEXT --since=TEXT --until=TEXT --no-trunc --no-task-ids --raw
      - usage: container|pod? stats --no-stream[=true] TEXT...
        options: -a|--all --format=TEXT --no-trunc --no-reset
      - container? top TEXT
      - {usage: container? top TEXT -o=PS_COLUMNS, options: -e}
      - {usage: container? top TEXT -f, options: -e -L}
      - container? port|diff TEXT TEXT?
      - usage: container|service? inspect -f|--format=INSPECT_FORMAT TEXT...
        options: -s|--size --type=TEXT
      - usage: images TEXT?
        options: &images >-
          -a|--all -q|--quiet -f|--filter=TEXT --format=TEXT --digests --no-trunc --tree --sort=TEXT --noheading
      - {usage: image ls|list TEXT?, options: *images}
      - {usage: image? history TEXT, options: -H|--human -q|--quiet --format=TEXT --no-trunc}
      - usage: network|volume|service|node|stack|plugin|context|secret|config|pod ls|list|ps
        options: &listing -q|--quiet -f|--filter=TEXT --format=TEXT --no-trunc --no-resolve
      - {usage: service|node|stack ps|services TEXT..., options: *listing}
      - {usage: network|volume|image|node inspect TEXT..., options: -f|--format=TEXT -v|--verbose --pretty}
      - {usage: system? info|version, options: -f|--format=TEXT}
      - {usage: system df, options: -v|--verbose --format=TEXT}
      - {usage: system? events --until=TEXT, options: --since=TEXT -f|--filter=TEXT --format=TEXT}
      - {usage: builder|buildx du|ls, options: --verbose}
      - context show
      - -v|--version
      - usage: exec TEXT COMMAND
        options: &exec -i|--interactive -t|--tty -u|--user=TEXT -w|--workdir=FOLDER -e|--env=SETTING
      - {usage: container exec TEXT COMMAND, options: *exec}
    allow:
      - docker ps -a --filter status=exited
      - docker logs --tail 100 --since 10m shop
      - docker stats --no-stream $(docker ps -q)
      - docker inspect -f '{{.State.OOMKilled}} {{json .State.Health}}' shop
      - docker inspect --format '{{range .Mounts}}{{.Source}} {{end}}' shop
      - docker events --since 1h --until 0s
      - docker exec -u root shop docker version
      - nerdctl -n k8s.io images
    ask:
      - docker restart shop
      - docker logs -f shop
      - docker stats
      - docker -H tcp://db7:2375 ps
      - docker inspect shop
      - docker inspect -f json shop
      - docker inspect -f '{{json .Config}}' shop
      - docker inspect -f '{{.Id}} {{index . "Config"}}' shop
      - podman inspect -f '{{json}}' shop
      - docker exec shop reindex
      - docker exec -e LD_PRELOAD=/tmp/a.so shop docker version

  - name: docker podman nerdctl
    style: posix
    reads: [top TEXT PS_LETTERS]
    allow: [docker top shop aux]
    ask: [docker top shop auxe]

  - name: docker podman nerdctl
    forbids:
      - {usage: inspect -f|--format=ENV_FORMAT, because: "it prints a container's environment, which holds its secrets"}
      - {usage: swarm join-token|unlock-key, because: it prints a key to the swarm}
      - {usage: secret inspect --showsecret, because: it prints a secret}
    ask: [docker swarm leave, docker secret rm shop-db, docker service update --env-add MODE=slow shop]
    deny: ["docker inspect -f '{{.Config.Env}}' shop", docker swarm join-token manager]

  - name: docker podman nerdctl
    options: &compose -f|--file=COMPOSE_FILE -p|--project-name=TEXT --project-directory=PATH --profile=TEXT
    reads:
      - {usage: compose ps -q TEXT..., options: -a|--all --status=TEXT, prints: ids}
      - usage: compose ps|ls|top|images|version|port TEXT...
        options: &compose_ps >-
          -a|--all -q|--quiet --services --status=TEXT --filter=TEXT --format=TEXT --no-trunc --short
      - compose stats --no-stream[=true] TEXT...
      - compose config -q|--quiet[=true]
      - compose config --services|--volumes|--images|--profiles[=true]
      - usage: compose exec TEXT COMMAND
        options: &compose_exec >-
          -T|--no-TTY|--no-tty -i -t -u|--user=TEXT -w|--workdir=FOLDER -e|--env=SETTING --index=NUMBER
    allow: [docker compose -f /srv/shop/compose.yml ps -a, docker compose exec -T shop docker version]
    ask: [docker compose down, docker compose config, docker compose -f github.com/a/b.yml ps]

  # Before `logs`, -f names a file; after it, -f follows. So these are spelled out word by word.
  - name: docker podman nerdctl
    style: posix
    reads:
      - compose logs LOGS_WORD...
      - compose FILE_OPTION COMPOSE_FILE logs LOGS_WORD...
      - compose FILE_OPTION COMPOSE_FILE FILE_OPTION COMPOSE_FILE logs LOGS_WORD...
    allow: [docker compose -f compose.yml logs --tail=50 shop]
    ask: [docker compose logs -f, docker compose logs -f shop]

  - name: docker podman nerdctl
    reads:
      - usage: compose logs TEXT...
        options: >-
          -p|--project-name=TEXT --project-directory=PATH --file=COMPOSE_FILE -t|--timestamps --no-color
          --no-log-prefix -n|--tail=TEXT --since=TEXT --until=TEXT
    allow: [docker compose -p shop logs --since 1h]

  - name: docker-compose podman-compose
    options: *compose
    reads:
      - {usage: ps -q TEXT..., options: -a|--all --status=TEXT, prints: ids}
      - {usage: ps|ls|top|images|version|port TEXT..., options: *compose_ps}
      - config -q|--quiet[=true]
      - config --services|--volumes|--images|--profiles[=true]
      - {usage: exec TEXT COMMAND, options: *compose_exec}
      - -v|--version
    allow: [docker-compose ps, docker-compose exec -T shop docker version]
    ask: [docker-compose up -d]

  - name: docker-compose podman-compose
    style: posix
    options: *compose
    reads: [logs LOGS_WORD...]
    allow: [docker-compose -f compose.yml logs --tail 50 shop]
    ask: [docker-compose logs -f]

  - name: crictl
    options: -r|--runtime-endpoint=RUNTIME_SOCKET --image-endpoint=RUNTIME_SOCKET --timeout=TEXT
    reads:
      - usage: ps|pods|images -q
        options: -a|--all --name=TEXT --namespace=TEXT -p|--pod=TEXT -s|--state=TEXT --label=TEXT -l|--latest
        prints: ids
      - usage: ps|pods|stats|statsp|images|image|img TEXT?
        options: >-
          -a|--all -q|--quiet -v|--verbose -l|--latest -n|--last=NUMBER -o|--output=TEXT --id=TEXT --name=TEXT
          --namespace=TEXT -p|--pod=TEXT -s|--state=TEXT --label=TEXT --image=TEXT --no-trunc --digests
      - {usage: logs TEXT..., options: -p|--previous -t|--timestamps --tail=TEXT --since=TEXT --limit-bytes=NUMBER}
      - {usage: info|version|imagefsinfo, options: -o|--output=json|yaml|table}
      - {usage: inspectp|inspecti TEXT..., options: -o|--output=json|yaml|table}
      - {usage: exec TEXT COMMAND, options: -i|--interactive -t|--tty -s|--sync}
      - -v|--version
    allow: [crictl ps -a --name shop, crictl logs --tail 50 4f2a, crictl exec 4f2a crictl version]
    ask: [crictl rmi --prune, crictl inspect 4f2a, crictl logs -f 4f2a, crictl stats -w]

  - name: ctr
    options: -n|--namespace=TEXT -a|--address=RUNTIME_SOCKET
    reads:
      - usage: containers|container|c|tasks|task|t|images|image|i|namespaces|namespace|ns ls|list TEXT...
        options: -q|--quiet
      - plugins|plugin|snapshots|snapshot|content|leases ls|list
      - tasks|task|t ps|metrics TEXT
      - snapshots|snapshot usage TEXT...
      - version
    allow: [ctr -n k8s.io containers ls]
    ask: [ctr -n k8s.io images rm shop, ctr containers info shop]

  - name: virsh
    options: -c|--connect=LOCAL_HYPERVISOR -r|--readonly -q|--quiet
    reads:
      - {usage: list --name, options: --all --state-running --inactive, prints: ids}
      - usage: list|net-list|pool-list|iface-list
        options: --all --inactive --autostart --details --name --uuid --title --state-running --state-paused
      - nodeinfo|nodememstats|freecell|version|capabilities|hostname|uri
      - {usage: nodecpustats, options: --percent}
      - usage: >-
          dominfo|domstate|domstats|domblklist|domblkinfo|domblkstat|domblkerror|domiflist|domifaddr|domifstat TEXT...
        options: --domain=TEXT --reason --details --human --all --state --cpu-total --balloon --vcpu --interface --block
      - {usage: dommemstat|domjobinfo|vcpuinfo|vcpucount|cpu-stats|dumpxml TEXT, options: --total --inactive}
      - usage: snapshot-list|snapshot-info|net-info|net-dumpxml|net-dhcp-leases|pool-info|vol-list|vol-info TEXT...
        options: --details --tree --pool=TEXT
    forbids:
      - {usage: secret-get-value, because: it prints a secret}
      - {usage: dumpxml --security-info, because: it prints the console's password}
    allow: [virsh list --all, "virsh -c qemu:///system dominfo shop"]
    ask: [virsh destroy shop, virsh 'list; destroy shop', "virsh -c qemu+ssh://kvm7/system list", virsh secret-list]
    deny: [virsh secret-get-value 4f2a]

  - name: lxc incus
    options: --project=TEXT
    reads:
      - {usage: list|ls INSTANCE..., options: -f|--format=csv|table|compact -c|--columns=TEXT --fast --all-projects}
      - {usage: info INSTANCE?, options: --show-log --resources}
      - storage|network|image|profile|cluster|project|operation list|ls
      - storage|network info INSTANCE
      - version
      - exec INSTANCE -- COMMAND
    allow: [lxc list, lxc info shop --show-log]
    ask: [lxc stop shop, "lxc list far:"]
