name: failed-job
target: kubernetes
extends: workload
title: "{{ target.kind }}/{{ target.name }} has failed"

findings:
  - when: "'condition Failed=True DeadlineExceeded' in probes.state.stdout"
    say: It ran past its activeDeadlineSeconds, and was stopped.

  - when: "not found and 'condition Failed=True' in probes.state.stdout and not probes.state.stdout | grep('^pod/')"
    say: It has failed, and its pods and their logs are gone.
    quote: "{{ probes.state.stdout | extract('condition Failed=True (.*)') }}"
    next: Kubernetes keeps the failed pods of a Job whose restartPolicy is Never.

prompt: >-
  Find why its pods failed, and quote the log line that shows it. Say whether running it again is likely to help.

tests:
  - target: job/shop/export
    probes: {state: "job/export failed=1, made 2h ago\n  condition Failed=True DeadlineExceeded: Job was active too long (since 1h ago)"}
    findings: ran past its activeDeadlineSeconds
