# Alerts about stanch itself. Scrape its /metrics as the job `stanch`.
# Route them to a receiver other than stanch, which may be unable to tell anyone.
groups:
  - name: stanch
    rules:
      - alert: StanchDown
        expr: up{job="stanch"} == 0 or absent(up{job="stanch"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: stanch does not answer, so no alert is being diagnosed.

      - alert: StanchStoreDown
        expr: stanch_store_up == 0 or increase(stanch_intake_refused_total{cause="unavailable"}[5m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: stanch cannot store alerts. Check its log, and the free space under its data_dir.

      - alert: StanchRefusingAlerts
        expr: increase(stanch_intake_refused_total{cause!="unavailable"}[15m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: stanch keeps refusing a sender as {{ $labels.cause }}. Its log says why.

      - alert: StanchLosingAlerts
        expr: increase(stanch_alerts_truncated_total[15m]) > 0 or increase(stanch_alerts_routed_total{fate="unreadable"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A sender cuts its notifications short, or sends what stanch cannot read. See `stanch alerts` and the log.

      - alert: StanchNatsDown
        expr: stanch_nats_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: stanch is not reading NATS. `stanch check --live` says why.

      - alert: StanchFallingBehind
        expr: stanch_inbox_backlog > 1000 or stanch_sessions_open{state="queued"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Alerts have been waiting in stanch for 15 minutes. Check `limits.sessions_per_minute`.

      - alert: StanchChatDown
        expr: increase(stanch_failures_total{part="chat"}[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: stanch cannot post to chat, so nobody sees its approvals. `stanch sessions` still shows them.

      - alert: StanchFailing
        expr: increase(stanch_failures_total{part=~"alertmanager|model|effect|memory"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: The part "{{ $labels.part }}" keeps failing in stanch. Its log says why.

      - alert: StanchHealthCheckFailed
        expr: increase(stanch_health_checks_total{result="failed"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A scheduled check could not run. The log names its rule and target.

      - alert: StanchTokensNearlySpent
        expr: stanch_model_tokens_today > 0.9 * stanch_model_tokens_per_day
        labels: {severity: warning}
        annotations:
          summary: stanch has used 90% of today's tokens. After that, playbooks alone make the diagnosis.

      - alert: StanchReloadFailed
        expr: stanch_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: stanch runs on an older config than the one on disk, and would not start again. Run `stanch check`.
