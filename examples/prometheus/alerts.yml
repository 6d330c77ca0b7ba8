# Alerts for servers and journal nodes that Prometheus scrapes as the job "varve". With several
# clusters, give each one's targets a label "cluster". See docs/operations.md.
groups:
  - name: varve
    rules:
      - alert: VarveDown
        expr: up{job="varve"} == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The process does not answer"}
      - alert: VarveNoLeader
        expr: max by (cluster) (varve_role{role="leader"}) == 0
        for: 30s
        labels: {severity: page}
        annotations: {summary: "No server leads, so writes fail. See varve cluster status"}
      - alert: VarveTrouble
        expr: varve_trouble == 1
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Writes or background work are failing. varve status says why"}
      - alert: VarveJournalNodeDown
        expr: max by (cluster, node) (varve_journal_node_up) == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "The cluster may not survive the loss of another node"}
      - alert: VarveDiskFilling
        expr: varve_disk_free_bytes / varve_disk_size_bytes < 0.15
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Less than 15% of the disk is free"}
      - alert: VarveLeaderFlapping
        expr: changes(varve_epoch[15m]) > 3
        labels: {severity: ticket}
        annotations: {summary: "The lead keeps moving. Look at the network, or raise --lease"}
      - alert: VarveSlowJournal
        expr: histogram_quantile(0.99, rate(varve_journal_sync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Commits wait for a slow disk or network"}
      - alert: VarveWritesStalled
        expr: avg_over_time(varve_writes_stalled[10m]) > 0.5
        labels: {severity: ticket}
        annotations: {summary: "Writes arrive faster than they can be indexed and stored"}
      - alert: VarveCallsFailing
        expr: >
          sum by (instance) (rate(varve_grpc_requests_total{code=~"busy|no_space|io|damaged|in_doubt"}[5m])) > 0
          or sum by (instance) (rate(varve_http_requests_total{code=~"5..", route!="GET /readyz"}[5m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Requests fail through no fault of their own"}
      - alert: VarveSinkBehind
        expr: >
          (varve_sink_failing == 1 or min_over_time(varve_sink_lag_transactions[10m]) > 10000)
          unless varve_sink_paused == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "A sink is failing or far behind. See varve sink list"}
      - alert: VarveDuplicationBehind
        expr: >
          varve_duplication_failing == 1
          or (min_over_time(varve_duplication_lag_transactions[10m]) > 10000
              unless varve_duplication_paused == 1)
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "A duplication is failing or far behind. See varve dup list"}
      - alert: VarveOutOfDescriptors
        expr: process_open_fds{job="varve"} / process_max_fds{job="varve"} > 0.8
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "It will soon refuse connections. Raise the limit on open files"}
      - alert: VarveCertificateExpiring
        expr: varve_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: ticket}
        annotations: {summary: "The TLS certificate expires within two weeks"}
