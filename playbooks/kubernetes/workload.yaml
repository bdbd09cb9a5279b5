# An alert's name says little about the cause: a pod that is "not ready" may be crashing, pending or without its
# image. So the findings are all here, and the playbooks for particular alerts extend this one.
name: workload
target: kubernetes

probes:
  state: {kubernetes_get: {}}
  log: {pod_logs: {tail: 40}}

values:
  state: probes.state.stdout
  suspect: state | rows('^suspect. (?<revision>revision \\d+), (?<made>made [^,]+)') | first
  since: "'Since ' ~ suspect.revision ~ ', ' ~ suspect.made ~ ','"
  crash: state | grep(' crashing ') | first
  out_of_memory: state | grep(' crashing .* ended=OOMKilled ') | first
  # The pod and the container that are worst off.
  pod: state | extract('^pod/(\\S+)')
  container: (out_of_memory or crash or state | grep('^  container .* ready=false') | first or '') | extract('container (\\S+)')
  events: state | grep('^event \\S+ \\S+ pod/' ~ pod ~ ' ') | join('\n')
  memory_limit: out_of_memory | extract('memory_limit=(\\S+)')
  image: >-
    state | extract('waiting:(?:ImagePull|ErrImage|InvalidImage).*? image=(\\S+?):?(?: |$)')
  last_words: probes.log.stdout | grep('(?i)fatal|panic|error|exception') | last or probes.log.stdout | grep('\\S') | last or ''
  is_unready: "' ready=false' in state"
  # The kubelet's word that a probe made it restart a container.
  killing_probe: events | extract('Killing .* Container ' ~ container ~ ' failed (liveness|startup) probe')
  failing_probe: killing_probe or (is_unready and events | extract('(Readiness|Startup) probe (?:failed|errored)') | lower)
  probe_said: events | extract('(?i)(' ~ failing_probe ~ ' probe (?:failed|errored).*)')
  probe_settings: state | extract('^spec ' ~ container ~ ' .*(?:\\n  .*)*?\\n  ' ~ failing_probe ~ 'Probe (.*)')
  # An event outlives its cause, so it counts only while a container still waits.
  mount_failure: >-
    state | grep('waiting:(ContainerCreating|PodInitializing)') and events | extract('Warning Failed(?:Mount|AttachVolume) .*? ago: (.*)')
  hindrance: state | extract('waiting:CreateContainerConfigError.*') or mount_failure or ''
  missing: >-
    (hindrance | rows('(?<kind>configmap|secret) "(?<name>[^"]+)" not found')
    + hindrance | rows('(?:find key|non-existent \\w+ key:) (?<key>\\S+)(?: in (?<kind>ConfigMap|Secret) \\S+/(?<name>\\S+))?')) | first
  refusal: >-
    state | extract('(?:condition ReplicaFailure=True \\w*|^event Warning FailedCreate .*? ago): (.*)')
  quota: >-
    refusal | rows('exceeded quota: (?<name>[^,]+), requested: (?<asks>\\S+), used: (?<used>\\S+), limited: (?<limit>\\S+)') | first
  counts: >-
    state | lines | first | default('') | rows(' wants=(?<wants>\\d+)(?: ready=(?<ready>\\d+))?') | first
  is_short: not counts or counts.ready | default(0) < counts.wants

findings:
  - when: probes.state.status != 0
    say: "{{ target.kind }}/{{ target.name }} does not exist any more."
    next: Check whether it was removed on purpose, and whether the alert names the right cluster.

  - when: not found and suspect and out_of_memory
    say: "{{ since }} the container {{ container }} is killed for using too much memory: its limit is {{ memory_limit or 'not set' }}."
    remedy: rollback

  - when: not found and out_of_memory and ' ready=true restarts=1 ' in out_of_memory
    say: "The container {{ container }} was killed once for using too much memory, and has recovered: its limit is {{ memory_limit or 'not set' }}."

  - when: not found and out_of_memory and memory_limit and target.kind in ['deployment', 'statefulset', 'daemonset']
    say: "The container {{ container }} was killed for using too much memory: its limit is {{ memory_limit }}."
    next: If it leaks, a higher limit only buys time.
    remedy: more_memory

  - when: not found and out_of_memory
    say: >-
      The container {{ container }} was killed for using too much memory: its limit is
      {{ memory_limit or 'not set, so its node ran out' }}.

  - when: not found and suspect and image
    say: The image {{ image }}, new in {{ suspect.revision }}, cannot be pulled.
    quote: &pull "{{ state | extract('^event Warning Failed .*? ago: (.*pull.*)') }}"
    remedy: rollback

  - when: not found and image
    say: The image {{ image }} cannot be pulled.
    quote: *pull
    next: Check its name and tag, the registry, and the pull secret.

  - when: not found and missing
    say: >-
      {% set kind = {'configmap': 'ConfigMap', 'secret': 'Secret'}[missing.kind | default('') | lower] | default('ConfigMap or Secret') %}
      A pod cannot start, because the {{ kind }} {{ missing.name | default('that it mounts') }}
      {% if missing.key %}has no key {{ missing.key }}{% else %}does not exist{% endif %}.
    next: Create it, and the pod starts by itself{% if suspect %}; or roll back {{ suspect.revision }}, if the name is wrong{% endif %}.

  - when: not found and suspect and crash and killing_probe
    say: "{{ since }} the container {{ container }} is killed for failing its {{ failing_probe }} probe ({{ probe_settings }})."
    quote: "{{ probe_said }}"
    remedy: rollback

  - when: not found and crash and killing_probe
    say: >-
      The container {{ container }} is killed for failing its {{ failing_probe }} probe ({{ probe_settings }}). Restarts so far:
      {{ crash | extract(' restarts=(\\d+)') }}.
    quote: "{{ probe_said }}"
    next: Check that the probe has the right port and path, and leaves it time to start.

  - when: not found and suspect and crash
    say: "{{ since }} the container {{ container }} exits with status {{ crash | extract(' exit=(\\\\d+)') }}."
    quote: "{{ crash | extract('StartError.* image=\\\\S+ (.*)') or last_words }}"
    remedy: rollback

  - when: not found and crash
    say: >-
      The container {{ container }} exited with status {{ crash | extract(' exit=(\\d+)') }}.
      {% if ' restarts=0 ' not in crash %}Restarts so far: {{ crash | extract(' restarts=(\\d+)') }}.{% endif %}
    quote: "{{ last_words or state | extract('^event Warning Failed .*? ago: (.*)') }}"
    next: Start from its log, and from what it depends on.

  - when: not found and 'waiting:CreateContainer' in state
    say: "A container cannot be created: {{ state | extract('waiting:CreateContainer.*? image=\\\\S+ (.*)') }}"

  - when: not found and 'condition PodScheduled=False' in state
    say: >-
      A pod is pending, because no node can take it
      {%- for each in state | rows('^spec (?<name>\\S+) .*requests=(?<asks>\\S+)') if 'Insufficient' in state %}
      {{- ': ' if loop.first else ', and ' }}{{ each.name }} asks for {{ each.asks }}{% endfor %}.
    quote: "{{ state | extract('condition PodScheduled=False \\\\w*: (.*?)(?: no new claims.*| preemption:.*)?$') }}"
    next: Make room, or change what it asks for.

  - when: not found and mount_failure
    say: A pod cannot start, because a volume cannot be mounted.
    quote: "{{ mount_failure }}"

  - when: not found and quota and (is_short or 'ReplicaFailure=True' in state)
    say: "The quota {{ quota.name }} refuses its new pods: one asks for {{ quota.asks }}, and {{ quota.used }} of {{ quota.limit }} is taken."
    next: Raise the quota, or free some of it. `stanch try quota resourcequota/{{ target.namespace }}/{{ quota.name }}` says who takes it.

  - when: not found and refusal and (is_short or 'ReplicaFailure=True' in state)
    say: Its new pods are refused by the cluster.
    quote: "{{ refusal }}"

  - when: not found and suspect and 'ProgressDeadlineExceeded' in state
    say: >-
      The pods of {{ suspect.revision }}, {{ suspect.made }}, do not become ready
      {%- if failing_probe %}: they fail their {{ failing_probe }} probe ({{ probe_settings }}){% endif %}.
    quote: "{{ state | extract('^event Warning .*? ago: (.*)') }}"
    remedy: rollback

  - when: not found and failing_probe and is_unready
    say: The container {{ container }} runs, and fails its {{ failing_probe }} probe ({{ probe_settings }}).
    quote: "{{ probe_said }}"
    next: Check that the probe has the right port and path, and then what the pod waits for.

  - when: not found and state | grep('^persistentvolumeclaim/\\S+ phase=(Pending|Lost)')
    say: "The claim has no volume{% if ' class=' in state %}; it asks for the class {{ state | extract(' class=(\\\\S+)') }}{% endif %}."
    quote: "{{ state | extract('^event .*? ago: (.*)') }}"

  - when: not found and is_short and state | grep('^pod/\\S+ .* reason=Evicted')
    say: "{{ state | extract('^(pod/\\\\S+) .* reason=Evicted') }} was evicted."
    quote: "{{ state | extract(' reason=Evicted.*? ago: (.*)') }}"

  - when: >-
      not found and target.kind != 'persistentvolumeclaim' and state | grep('^pod/\\S+ ready=true')
      and not state | grep('^pod/\\S+ ready=false')
    say: Its pods are ready, and none is crashing.

prompt: >-
  Find what keeps its pods from running well. Roll back only if the trouble began with the latest revision.

remedies:
  rollback:
    run: {kubernetes_action: {action: rollback}}
  more_memory:
    run:
      kubernetes_action:
        action: set_resources
        container: "{{ container }}"
        memory_limit: "{{ memory_limit | quantity * 2 // 1048576 }}Mi"

tests:
  - probes:
      state: |
        deployment/web wants=1, made 2days ago
        pod/web-1 ready=false phase=Running, made 6m ago
          container app crashing state=waiting:CrashLoopBackOff ready=false restarts=4 ended=Error exit=3 (9s ago) image=web:2
        suspect: revision 8, made 6m ago, replaced revision 7, and only newer pods fail
      log: "FATAL: no column orders.total\nbye"
    findings: Since revision 8, made 6m ago, the container app exits with status 3. FATAL
    remedy: rollback
  - probes:
      state: "  container app crashing state=running ready=true restarts=2 ended=OOMKilled exit=137 (9s ago) memory_limit=32Mi image=web:2"
    findings: its limit is 32Mi
    remedy: more_memory
    runs: memory_limit=64Mi
  - probes:
      state: "  container app state=waiting:CreateContainerConfigError ready=false restarts=0 image=web:2: couldn't find key url in ConfigMap shop/db"
    findings: the ConfigMap db has no key url
  - probes:
      state: |
        statefulset/db wants=3 ready=2, made 2days ago
        event Warning FailedCreate statefulset/db x4 9s ago: pods "db-2" is forbidden: exceeded quota: team, requested: pods=1, used: pods=9, limited: pods=9
    findings: The quota team refuses its new pods
  - probes:
      state: |
        statefulset/db wants=3 ready=3, made 2days ago
        pod/db-0 ready=true phase=Running, made 6m ago
        event Warning FailedCreate statefulset/db x4 30m ago: pods "db-2" is forbidden: exceeded quota: team, requested: pods=1, used: pods=9, limited: pods=9
        event Warning Unhealthy pod/db-0 x1 5m ago: Readiness probe failed: connection refused
    findings: Its pods are ready
  - probes:
      state: |
        pod/web-1 ready=false phase=Running, made 6m ago
          container proxy state=running ready=true restarts=0 image=proxy:1
          container app state=running ready=false restarts=0 image=web:2
        spec proxy image=proxy:1 requests=cpu:10m
          readinessProbe port=15021
        spec app image=web:2
          livenessProbe port=1
          readinessProbe port=8080
        event Warning Failed pod/web-1 x2 5m ago: Error: configmap "settings" not found
        event Warning Unhealthy pod/web-1 x9 2s ago: Readiness probe failed: connection refused
    findings: app runs, and fails its readiness probe (port=8080)
  - probes:
      state: "  container app crashing state=running ready=true restarts=1 ended=OOMKilled exit=137 (9s ago) memory_limit=32Mi image=web:2"
    findings: has recovered
