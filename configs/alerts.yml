# Prometheus alert rules for osnnd. They expect the scrape job to be named osnnd.
# docs/guides/respond-to-alarms.md says what to do about each alarm.
groups:
  - name: osnnd
    rules:
      - alert: OsnndDown
        expr: up{job="osnnd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "osnnd on {{ $labels.instance }} does not answer. Run systemctl status osnnd."

      # Without this, a job under another name would leave OsnndDown silent for good.
      - alert: OsnndNotScraped
        expr: absent(up{job="osnnd"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus has no scrape job named osnnd. Add one, or change the name in these rules."

      # The daemon has already weighed the evidence, so these need no waiting time. They take the
      # last value that was scraped, or a restart of the daemon would be announced as a recovery.
      - alert: OsnndAccuracyFell
        expr: last_over_time(osnnd_alarm{measure=~"aks|aus"}[10m]) == 1
        labels: {severity: critical}
        annotations:
          summary: >-
            Measured {{ $labels.measure }} has fallen{{ with $labels.source }} on source {{ . }}{{ end }}.
            Run osnnctl status.

      - alert: OsnndInputShifted
        expr: last_over_time(osnnd_alarm{measure=~"ratio|unknown_share"}[10m]) == 1
        labels: {severity: warning}
        annotations:
          summary: >-
            More vectors{{ with $labels.source }} from source {{ . }}{{ end }} look unknown.
            This is an estimate; send truth to confirm it.

      - alert: OsnndLearningPaused
        expr: last_over_time(osnnd_alarm{measure="learning"}[10m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "Learning from truth did harm, so it has paused. Check the truths."

      - alert: OsnndSourceSilent
        expr: last_over_time(osnnd_alarm{measure="silence"}[10m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} has stopped sending. Check the sender and its network."

      - alert: OsnndLosingInput
        expr: rate(osnnd_dropped_total[5m]) + rate(osnnd_missed_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Vectors have been dropped or missed for ten minutes. Run osnnctl status."

      - alert: OsnndInvalidInput
        expr: >
          rate(osnnd_invalid_total[5m])
          > ignoring (code) group_left 0.01 * rate(osnnd_classified_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the input is refused as {{ $labels.code }}. Run osnnctl tail error/."

      - alert: OsnndLosingEvents
        expr: increase(osnnd_events_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Events for {{ $labels.output }} were given up. Run osnnctl status."

      - alert: OsnndBlocked
        expr: min_over_time(osnnd_blocked[5m]) == 1
        labels: {severity: critical}
        annotations:
          summary: "A subscriber has stopped reading, so osnnd takes no input. Restart or stop that subscriber."
