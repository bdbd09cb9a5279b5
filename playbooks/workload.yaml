# An alert's name says little about the cause: a pod that is "not ready" may be crashing, pending or without its
# image. So the findings are all here, and the playbooks for particular alerts extend this one.
name: workload
target: kubernetes

probes:
  state: {kubernetes_get: {}}
  log: {pod_logs: {tail: 40}}

findings:
  - when: probes.state.status != 0
    say: "{{ target.kind }}/{{ target.name }} does not exist any more."
    next: Check whether it was removed on purpose, and whether the alert names the right cluster.

  - when: not found and 'suspect:' in probes.state.stdout and probes.state.stdout | grep(' crashing .* ended=OOMKilled ')
    say: >-
      {% set line = probes.state.stdout | grep(' crashing .* ended=OOMKilled ') | first %}
      Since {{ probes.state.stdout | extract('suspect: (revision \\d+, made [^,]+)') }}, the container
      {{ line | extract('container (\\S+)') }} is killed for using too much memory: its limit is
      {{ line | extract('memory_limit=(\\S+)') or 'not set' }}.
    remedy: rollback

  - when: >-
      not found and target.kind in ['deployment', 'statefulset', 'daemonset']
      and probes.state.stdout | grep(' crashing .* ended=OOMKilled .* memory_limit=')
    say: >-
      {% set line = probes.state.stdout | grep(' crashing .* ended=OOMKilled .* memory_limit=') | first %}
      The container {{ line | extract('container (\\S+)') }} was killed for using too much memory: its limit is
      {{ line | extract('memory_limit=(\\S+)') }}.
    next: If it leaks, a higher limit only buys time.
    remedy: more_memory

  - when: not found and probes.state.stdout | grep(' crashing .* ended=OOMKilled ')
    say: >-
      {% set line = probes.state.stdout | grep(' crashing .* ended=OOMKilled ') | first %}
      The container {{ line | extract('container (\\S+)') }} was killed for using too much memory: its limit is
      {{ line | extract('memory_limit=(\\S+)') or 'not set, so its node ran out' }}.

  - when: not found and 'suspect:' in probes.state.stdout and probes.state.stdout | grep('waiting:(ImagePull|ErrImage|InvalidImage)')
    say: >-
      The image {{ probes.state.stdout | extract('waiting:(?:ImagePull|ErrImage|InvalidImage).*? image=(\\S+?):?(?: |$)') }},
      new in {{ probes.state.stdout | extract('suspect: (revision \\d+)') }}, cannot be pulled.
    quote: "{{ probes.state.stdout | extract('^event Warning Failed .*? ago: (.*pull.*)') }}"
    remedy: rollback

  - when: not found and probes.state.stdout | grep('waiting:(ImagePull|ErrImage|InvalidImage)')
    say: >-
      The image {{ probes.state.stdout | extract('waiting:(?:ImagePull|ErrImage|InvalidImage).*? image=(\\S+?):?(?: |$)') }}
      cannot be pulled.
    quote: "{{ probes.state.stdout | extract('^event Warning Failed .*? ago: (.*pull.*)') }}"
    next: Check its name and tag, the registry, and the pull secret.

  - when: not found and 'suspect:' in probes.state.stdout and ' crashing ' in probes.state.stdout
    say: >-
      {% set line = probes.state.stdout | grep(' crashing ') | first %}
      Since {{ probes.state.stdout | extract('suspect: (revision \\d+, made [^,]+)') }}, the container
      {{ line | extract('container (\\S+)') }} exits with status {{ line | extract(' exit=(\\d+)') }}.
    quote: "{{ probes.log.stdout | grep('(?i)fatal|panic|error|exception') | last or probes.log.stdout | grep('\\\\S') | last }}"
    remedy: rollback

  - when: not found and ' crashing ' in probes.state.stdout
    say: >-
      {% set line = probes.state.stdout | grep(' crashing ') | first %}
      The container {{ line | extract('container (\\S+)') }} exited with status {{ line | extract(' exit=(\\d+)') }}
      {%- if 'Liveness probe failed' in probes.state.stdout %}, and its liveness probe has been failing{% endif %}.
      {% if ' restarts=0 ' not in line %}Restarts so far: {{ line | extract(' restarts=(\\d+)') }}.{% endif %}
    quote: "{{ probes.log.stdout | grep('(?i)fatal|panic|error|exception') | last or probes.log.stdout | grep('\\\\S') | last }}"
    next: Start from its log, and from what it depends on.

  - when: not found and 'waiting:CreateContainer' in probes.state.stdout
    say: "A container cannot be created: {{ probes.state.stdout | extract('waiting:CreateContainer.*? image=\\\\S+ (.*)') }}"

  - when: not found and 'condition PodScheduled=False' in probes.state.stdout
    say: "A pod is pending, because no node can take it."
    quote: "{{ probes.state.stdout | extract('condition PodScheduled=False \\\\w*: (.*?)(?: no new claims.*| preemption:.*)?$') }}"
    next: Make room, or change what it asks for.

  - when: not found and probes.state.stdout | grep('^event Warning Failed(Mount|AttachVolume) ') and ' ready=false' in probes.state.stdout
    say: A pod cannot start, because a volume cannot be mounted.
    quote: "{{ probes.state.stdout | extract('^event Warning Failed(?:Mount|AttachVolume) .*? ago: (.*)') }}"

  - when: not found and 'condition ReplicaFailure=True' in probes.state.stdout
    say: Its new pods are refused by the cluster.
    quote: "{{ probes.state.stdout | extract('condition ReplicaFailure=True \\\\w*: (.*)') }}"

  - when: not found and 'suspect:' in probes.state.stdout and 'ProgressDeadlineExceeded' in probes.state.stdout
    say: "The pods of {{ probes.state.stdout | extract('suspect: (revision \\\\d+, made [^,]+)') }}, do not become ready."
    quote: "{{ probes.state.stdout | extract('^event Warning .*? ago: (.*)') }}"
    remedy: rollback

  - when: not found and 'Readiness probe failed' in probes.state.stdout and ' ready=false' in probes.state.stdout
    say: A pod runs, and fails its readiness probe.
    quote: "{{ probes.state.stdout | extract('(Readiness probe failed.*)') }}"

  - when: not found and probes.state.stdout | grep('^persistentvolumeclaim/\\S+ phase=(Pending|Lost)')
    say: The claim has no volume.
    quote: "{{ probes.state.stdout | extract('^event .*? ago: (.*)') }}"

  - when: >-
      not found and target.kind != 'persistentvolumeclaim' and probes.state.stdout | grep('^pod/\\S+ ready=true')
      and not probes.state.stdout | grep('^pod/\\S+ ready=false')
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
        container: "{{ probes.state.stdout | extract('container (\\\\S+) crashing .* ended=OOMKilled .* memory_limit=') }}"
        memory_limit: >-
          {{ probes.state.stdout | extract(' crashing .* ended=OOMKilled .* memory_limit=(\\S+)') | bytes * 2 // 1048576 }}Mi
