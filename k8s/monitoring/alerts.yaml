# Prometheus rules. With the Prometheus operator, `groups` is the `spec` of a PrometheusRule.
groups:
  - name: noctua
    rules:
      - alert: NoctuaFailing
        expr: |
          sum by (rpc_service) (rate(noctua_rpc_duration_seconds_count{code=~"Internal|Unavailable"}[5m]))
            / sum by (rpc_service) (rate(noctua_rpc_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of the calls of {{ $labels.rpc_service }} fail, and not through their callers' fault
      - alert: NoctuaShedding
        expr: sum by (rpc_service) (rate(noctua_rpc_duration_seconds_count{code="ResourceExhausted"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rpc_service }} is refusing calls for want of room or memory"
      - alert: NoctuaSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(noctua_rpc_duration_seconds_bucket{rpc_method="Query"}[10m]))) > 15
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One query in twenty takes over 15 seconds
      - alert: NoctuaDatasetBehind
        expr: max by (dataset) (noctua_dataset_lag_seconds) > 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.dataset }} is not being refreshed, so queries read more live"
      - alert: NoctuaConsumerBehind
        expr: max by (consumer, table) (noctua_capture_lag_seconds) > 86400
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer }} is over a day behind {{ $labels.table }}"
      - alert: NoctuaHistoryBacklog
        expr: sum(noctua_history_spooled) > 10000 or max(noctua_history_unindexed) > 100000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Query history is waiting for the ingester or for Elasticsearch
