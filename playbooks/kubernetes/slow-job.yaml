name: slow-job
target: kubernetes
extends: failed-job
title: "{{ target.kind }}/{{ target.name }} has not finished"

findings:
  - when: "' suspended=true' in state"
    say: It is suspended, so it starts no pod.

  - when: not found and state | grep('^pod/\\S+ ready=true phase=Running') and not crash
    say: "{{ state | extract('^(pod/\\\\S+) ready=true') }} was made {{ state | extract('^pod/\\\\S+ ready=true.*, made (.*? ago)') }}, and still runs."
    quote: "{{ probes.log.stdout | grep('\\\\S') | last or '' }}"
    next: If its log has stood still, it hangs. activeDeadlineSeconds would end such a run.

prompt: Tell a job that hangs from one that has more to do than usual. Ending it may leave its work half done.

tests:
  - target: job/shop/export
    probes: {state: "job/export active=1, made 14h ago\npod/export-x ready=true phase=Running, made 14h ago", log: waiting for lock}
    findings: pod/export-x was made 14h ago, and still runs. waiting for lock
